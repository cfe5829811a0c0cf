"""Users' programs and saved models depend on these signatures."""

import pytest
import torch
from support.aggregates import (
    AXPY,
    DOT,
    MM,
    Batch,
    mixed_items,
)
from support.schemas import assert_schema_is

SIGNATURES = {
    DOT: "(Tensor[] xs, Tensor[] ys, *, ScalarType? dtype=None) -> Tensor",
    AXPY: "(Tensor(a! -> *)[] ys, Tensor[] xs, Tensor alpha) -> ()",
    MM: "(Tensor[] lhs, Tensor[] rhs) -> Tensor[]",
}


@pytest.mark.parametrize("op", SIGNATURES)
def test_schema_is_fixed(op):
    assert_schema_is(op + SIGNATURES[op])


@pytest.mark.parametrize("op", [DOT, MM])
def test_meta_results_describe_the_real_ones(device, op):
    real, meta = (Batch(op, mixed_items(op, torch.float16), on).run() for on in (device, "meta"))
    for ours, theirs in zip(real, meta, strict=True):
        assert (ours.shape, ours.stride(), ours.dtype) == (
            theirs.shape,
            theirs.stride(),
            theirs.dtype,
        )
