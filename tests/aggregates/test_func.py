"""`torch.func` against the same transforms of PyTorch's operators."""

import pytest
import torch
from support.aggregates_functions import differentiable, loss_of, operands, ours, pytorchs
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:.*batching rule")


@differentiable
def test_func_derivatives(device, op):
    xs = tuple(x.contiguous() for x in operands(op, device))
    for transform in (grad, jacrev, jacfwd, hessian):
        both = (transform(loss_of(call(op)), argnums=(0, 4, 7))(*xs) for call in (ours, pytorchs))
        assert_close(*both, msg=lambda text, name=transform.__name__: f"{name}: {text}")


@differentiable
def test_vmap(device, op):
    xs = operands(op, device)
    for dims in [(0,) * 8, (0,) * 4 + (None,) * 4, (None, None, None, -1, 0, None, None, 1)]:
        batched = [
            x if dim is None else torch.stack([x, x + 1, 2 * x], dim)
            for x, dim in zip(xs, dims, strict=True)
        ]
        for wrap in (lambda call: call, lambda call: grad(loss_of(call), argnums=(0, 7))):
            both = (vmap(wrap(call(op)), dims)(*batched) for call in (ours, pytorchs))
            assert_close(*both, msg=lambda text, dims=dims: f"in_dims {dims}: {text}")
