"""Users' programs and saved models depend on these signatures."""

import pytest
from support.compare import tensors_of
from support.layouts import contiguous, transposed
from support.reduce import DTYPES, OPERATORS, run
from support.reduce_cases import Case, assert_each, varied
from support.schemas import assert_schema_is

OVER_DIMS = "Tensor self, int[1]? dim=None, bool keepdim=False"
SIGNATURES = {
    ("sum", "mean", "prod"): f"({OVER_DIMS}, *, ScalarType? dtype=None) -> Tensor",
    ("amax", "amin", "logsumexp"): f"({OVER_DIMS}) -> Tensor",
    ("max", "min"): "(Tensor self) -> Tensor",
    ("max.dim", "min.dim"): "(Tensor self, int dim, bool keepdim=False) "
    "-> (Tensor values, Tensor indices)",
    ("argmax", "argmin"): "(Tensor self, int? dim=None, bool keepdim=False) -> Tensor",
    ("reduce",): "(Tensor self, str op, int[1]? dim=None, bool keepdim=False, *, "
    'str map="identity", ScalarType? dtype=None, int? splits=None) -> Tensor',
    ("reduce_accumulate_",): '(Tensor(a!) out, Tensor self, str op="sum", *, str map="identity") '
    "-> ()",
}
SCHEMAS = {name: name + signature for names, signature in SIGNATURES.items() for name in names}


@pytest.mark.parametrize("op", SCHEMAS)
def test_schema_is_fixed(op):
    assert_schema_is(SCHEMAS[op])


@pytest.mark.parametrize("keepdim", [False, True])
def test_meta_result_describes_the_real_one(device, keepdim):
    def described(case, x):
        results = tensors_of(run(case.op, x, case.dims, keepdim))
        assert {result.device for result in results} == {x.device}
        return [(result.shape, result.stride(), result.dtype) for result in results]

    def test(case):
        x = case.input(device)
        assert described(case, x.to("meta")) == described(case, x)

    cases = [Case((3, 4, 5), dims) for dims in [(1,), (0, 2), (0, 1, 2)]]
    assert_each(varied(cases, op=OPERATORS, dtype=DTYPES, layout=[contiguous, transposed]), test)
