"""Users' programs and saved models depend on these signatures."""

import pytest
import torch
from support.broadcast import (
    REDUCERS,
    Case,
    assert_each,
    varied,
)
from support.layouts import LAYOUTS
from support.schemas import assert_schema_is

OPERANDS = "Tensor lhs, Tensor rhs, str op"
SIGNATURES = {
    "broadcast": f"({OPERANDS}) -> Tensor",
    "broadcast_accumulate_": f"(Tensor(a!) out, {OPERANDS}) -> ()",
    "broadcast_reduce": f"({OPERANDS}, str reduce, int[1] dim, bool keepdim=False, *, "
    "Tensor? weight=None) -> Tensor",
    "broadcast_reduce_accumulate_": f"(Tensor(a!) out, {OPERANDS}, str reduce, *, "
    "Tensor? weight=None) -> ()",
}
PLAIN = Case((3, 1, 5), (4, 5))
WEIGHTED = Case((3, 1, 5), (4, 5), (2,), "sum", weight=(4, 1))


@pytest.mark.parametrize("op", SIGNATURES)
def test_schema_is_fixed(op):
    assert_schema_is(op + SIGNATURES[op])


def test_meta_results_describe_the_real_ones(device):
    def described(case, operands):
        return [(x.shape, x.stride(), x.dtype) for x in case.result_and_gradients(operands)]

    def test(case):
        operands = case.operands(device)
        metas = [x.new_empty_strided(x.shape, x.stride(), device="meta") for x in operands]
        assert described(case, metas) == described(case, operands)

    cases = [PLAIN, Case((3, 4, 5), (5,)), *varied([WEIGHTED], reduce=REDUCERS)]
    assert_each(varied(cases, layout=LAYOUTS, dtype=[torch.bfloat16]), test)
