"""Schemas, opcheck, torch.compile and autocast. tests/export has the saved forms."""

import pytest
import torch
from support.layouts import LAYOUTS
from support.sort import OPERATORS, OUT_OF_PLACE, Case, ops, varied

OPTIONS = "int[1] dim=-1, bool descending=False"
SIGNATURES = {
    "sort": f"(Tensor self, {OPTIONS}, *, ScalarType? index_dtype=None) "
    "-> (Tensor values, Tensor indices)",
    "sort_": f"(Tensor(a!) self, {OPTIONS}) -> ()",
    "sort_by_key": f"(Tensor keys, Tensor values, {OPTIONS}) -> (Tensor keys, Tensor values)",
    "sort_by_key_": f"(Tensor(a!) keys, Tensor(b!) values, {OPTIONS}) -> ()",
}


@pytest.mark.parametrize("op", OPERATORS)
def test_schema_is_fixed(op):
    expected = torch._C.parse_schema(f"gpuops::{op}{SIGNATURES[op]}")
    assert str(getattr(ops, op).default._schema) == str(expected)


@pytest.mark.parametrize("op", OPERATORS)
def test_opcheck(device, op):
    operands = [
        torch.randn(3, 4, 5, device=device, requires_grad=op in OUT_OF_PLACE)
        for _ in range(2 if "by_key" in op else 1)
    ]
    results = torch.library.opcheck(getattr(ops, op).default, (*operands, [0, 2], True))
    assert set(results.values()) == {"SUCCESS"}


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


@pytest.mark.parametrize("op", OPERATORS)
def test_one_graph_serves_every_shape(device, op):
    torch.compiler.reset()
    operator = getattr(ops, op)
    compiled = torch.compile(
        lambda *xs: operator(*xs), backend="aot_eager", fullgraph=True, dynamic=True
    )
    with torch._dynamo.config.patch(error_on_recompile=True):
        for case in [Case((3, 7), op=op), Case((2, 9000), op=op)]:
            operands = case.operands(device)
            copies = [x.clone() for x in operands]
            case.assert_sorted([x.clone() for x in operands], compiled(*copies) or copies)


def test_autocast_changes_nothing(device):
    for case in varied([Case((3, 7), value_dtype=torch.float32)], op=OUT_OF_PLACE):
        operands = case.operands(device)
        with torch.autocast(device, torch.bfloat16):
            results = case.run(*operands)
        case.assert_sorted(operands, results)
