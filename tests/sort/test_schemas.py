"""Users' programs and saved models depend on these signatures."""

import pytest
from support.layouts import LAYOUTS
from support.schemas import assert_schema_is
from support.sort import OUT_OF_PLACE, Case, varied

OPTIONS = "int[1] dim=-1, bool descending=False"
SIGNATURES = {
    "sort": f"(Tensor self, {OPTIONS}, *, ScalarType? index_dtype=None) "
    "-> (Tensor values, Tensor indices)",
    "sort_": f"(Tensor(a!) self, {OPTIONS}) -> ()",
    "sort_by_key": f"(Tensor keys, Tensor values, {OPTIONS}) -> (Tensor keys, Tensor values)",
    "sort_by_key_": f"(Tensor(a!) keys, Tensor(b!) values, {OPTIONS}) -> ()",
}


@pytest.mark.parametrize("op", SIGNATURES)
def test_schema_is_fixed(op):
    assert_schema_is(op + SIGNATURES[op])


def test_meta_results_describe_the_real_ones(device):
    cases = varied([Case((3, 4, 5))], dim=[0, 2, (0, 2)], op=OUT_OF_PLACE, layout=LAYOUTS)
    for case in cases:
        operands = case.operands(device)
        on_meta = [x.new_empty_strided(x.shape, x.stride(), device="meta") for x in operands]
        for real, meta in zip(case.run(*operands), case.run(*on_meta), strict=True):
            assert (meta.shape, meta.stride(), meta.dtype) == (
                real.shape,
                real.stride(),
                real.dtype,
            )
