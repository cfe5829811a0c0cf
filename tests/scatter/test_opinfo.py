"""PyTorch's own samples of `scatter_reduce`, a line of the index at a time."""

import itertools

import pytest
import torch
from support.scatter import REDUCES
from torch.testing import assert_close

import torch_ops


@pytest.mark.parametrize("reduce", REDUCES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_samples_of_scatter_reduce(device, reduce, dtype):
    from torch.testing._internal.common_methods_invocations import op_db  # Slow to import.

    (info,) = (op for op in op_db if op.full_name == f"scatter_reduce.{reduce}")
    checked = 0
    for sample in info.sample_inputs(device, dtype):
        dim, index, src, _ = sample.args
        if src.dim() == 0:
            continue
        size, src = sample.input.shape[dim], src[tuple(map(slice, index.shape))].requires_grad_()
        for line in itertools.islice(index.movedim(dim, -1).reshape(-1, index.shape[dim]), 3):
            spread = line.expand(src.movedim(dim, -1).shape).movedim(-1, dim)
            ours = torch_ops.scatter(src, line, size, reduce, dim=dim)
            theirs = torch.zeros_like(ours).scatter_reduce(
                dim, spread, src, reduce, include_self=False
            )
            assert_close(ours, theirs)
            grad = torch.randn_like(ours)
            assert_close(*(torch.autograd.grad(out, src, grad) for out in (ours, theirs)))
            checked += 1
    assert checked >= 10
