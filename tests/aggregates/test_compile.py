"""Schemas, opcheck, Meta kernels and autocast. tests/export has the compiled and saved forms."""

import pytest
import torch
from support.aggregates import (
    AXPY,
    DOT,
    MM,
    OPERATORS,
    REFERENCES,
    Batch,
    Step,
    assert_same_items,
    check,
    check_steps,
    items_of,
    mixed_items,
    ops,
)
from support.compare import HALF_DTYPES

SIGNATURES = {
    DOT: "(Tensor[] xs, Tensor[] ys, *, ScalarType? dtype=None) -> Tensor",
    AXPY: "(Tensor(a! -> *)[] ys, Tensor[] xs, Tensor alpha) -> ()",
    MM: "(Tensor[] lhs, Tensor[] rhs) -> Tensor[]",
    "word2vec_step_": "(Tensor(a!) w_in, Tensor(b!) w_out, Tensor inputs, Tensor input_offsets, "
    "Tensor targets, Tensor labels, Tensor target_offsets, Tensor lr, *, bool update_out=True) "
    "-> Tensor",
}


def test_schemas_are_fixed():
    for op, signature in SIGNATURES.items():
        expected = torch._C.parse_schema(f"gpuops::{op}{signature}")
        assert str(getattr(ops, op).default._schema) == str(expected)


@pytest.mark.parametrize("op", SIGNATURES)
def test_opcheck(device, op):
    if op in OPERATORS:
        batch = Batch(op, items_of([(2, 3, 4), (5, 2, 3)]), device)
        for x in batch.firsts + batch.seconds:
            x.requires_grad_(op != AXPY)
        arguments = batch.arguments()
    else:
        arguments = tuple(Step(examples=3, disjoint=True).arguments(device).values())
    results = torch.library.opcheck(getattr(ops, op).default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("op", [DOT, MM])
def test_meta_results_describe_the_real_ones(device, op):
    real, meta = (Batch(op, mixed_items(op, torch.float16), on).run() for on in (device, "meta"))
    for ours, theirs in zip(real, meta, strict=True):
        assert (ours.shape, ours.stride(), ours.dtype) == (
            theirs.shape,
            theirs.stride(),
            theirs.dtype,
        )


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_products_autocast_as_mm_does(device, dtype):
    x = torch.randn(3, 3, device=device, requires_grad=True)
    lhs, rhs = [x, x.to(dtype), x.double()], [x, x, x.double()]
    with torch.autocast(device, dtype):
        results = ops.multi_mm(lhs, rhs)
        dtypes = [product.dtype for product in map(REFERENCES[MM], lhs, rhs)]
    assert [result.dtype for result in results] == dtypes
    cast = [x.to(each) for each in dtypes]
    assert_same_items(results, ops.multi_mm(cast, cast))
    assert torch.autograd.grad(results[0].sum(), x)[0].dtype == torch.float32


def test_autocast_leaves_dots_alone(device):
    x = torch.randn(5, device=device)
    lists = [x, x.bfloat16()], [x.half(), x.bfloat16()]
    with torch.autocast(device, torch.bfloat16):
        under_autocast = ops.multi_dot(*lists)
    assert_same_items([under_autocast], [ops.multi_dot(*lists)])


def test_autocast_leaves_the_in_place_operators_alone(device):
    with torch.autocast(device, torch.bfloat16):
        check(AXPY, mixed_items(AXPY), device)
        check_steps([Step()], device)
