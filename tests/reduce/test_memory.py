"""What a call allocates."""

import pytest
import torch
from support.compare import tensors_of
from support.layouts import contiguous, expanded_first, misaligned, transposed, trimmed
from support.memory import peak_cuda_bytes
from support.reduce import (
    OPERATORS,
    ops,
)
from support.reduce_cases import PATHS, Case, assert_each, varied

from torch_ops import plan_reduce

pytestmark = pytest.mark.cuda


def workspace_of(call):
    result_bytes = sum(tensor.nbytes for tensor in tensors_of(call()))
    return peak_cuda_bytes(call) - result_bytes


@pytest.mark.parametrize("layout", [contiguous, transposed, trimmed, misaligned, expanded_first])
def test_no_layout_is_copied_and_workspace_is_bounded(layout):
    x = layout(torch.randn(256, 96, 1024, dtype=torch.bfloat16, device="cuda"))

    def test(case):
        assert workspace_of(lambda: case.run(x)) <= x.nbytes / 100 + 4e6

    dim_sets = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]
    cases = [Case(tuple(x.shape), dims, layout, dtype=x.dtype) for dims in dim_sets]
    assert_each(varied(cases, op=OPERATORS), test)


def test_maps_widening_and_accumulating_store_no_copy():
    x = torch.randn(2**21, 16, dtype=torch.bfloat16, device="cuda")
    out, bound = torch.zeros(2**21, 1, device="cuda"), x.nbytes / 100 + 4e6
    assert workspace_of(lambda: ops.reduce(x, "mean", 1, map="square", dtype=out.dtype)) <= bound
    assert workspace_of(lambda: ops.sum(x.view(torch.int8), 1)) <= bound
    assert peak_cuda_bytes(lambda: ops.reduce_accumulate_(out, x, map="abs")) <= bound


def test_the_plan_states_the_workspace_that_is_taken():
    def test(case):
        x = case.input("cuda")
        plan = plan_reduce(x, case.dims, case.splits, case.op)
        assert workspace_of(lambda: case.run(x)) == plan.workspace_bytes

    assert_each(varied(PATHS[:-1], op=["sum", "logsumexp"]), test)
