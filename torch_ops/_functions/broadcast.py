# mypy: warn-return-any=False
"""Broadcasts, plain and fused with a reduction. See docs/broadcast.md."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torch_ops._functions.operands import as_operands


def broadcast(lhs: Tensor | float, rhs: Tensor | float, op: str) -> Tensor:
    """`op(lhs, rhs)`, with a backward that stores nothing of the broadcast shape.

    `op` is add, sub, mul, div, maximum, minimum, abs_diff or squared_diff.

    >>> torch_ops.broadcast(torch.tensor([1.0, 5.0]), 2, "abs_diff")
    tensor([1., 3.])
    """
    lhs, rhs, _, has_extra_dim = as_operands(lhs, rhs)
    result = torch.ops.gpuops.broadcast.default(lhs, rhs, op)
    return result.squeeze(0) if has_extra_dim else result


def broadcast_accumulate_(out: Tensor, lhs: Tensor | float, rhs: Tensor | float, op: str) -> None:
    """Add `op(lhs, rhs)` to `out`.

    >>> out = torch.ones(2)
    >>> torch_ops.broadcast_accumulate_(out, torch.tensor([1.0, 2.0]), 10, "mul")
    >>> out
    tensor([11., 21.])
    """
    lhs, rhs, _, has_extra_dim = as_operands(lhs, rhs, out=out)
    torch.ops.gpuops.broadcast_accumulate_.default(
        out[None] if has_extra_dim else out, lhs, rhs, op
    )


def broadcast_reduce(
    lhs: Tensor | float,
    rhs: Tensor | float,
    op: str,
    reduce: str,
    dim: int | Sequence[int],
    keepdim: bool = False,
    *,
    weight: Tensor | float | None = None,
) -> Tensor:
    """`reduce(weight * op(lhs, rhs))` over `dim`, without storing the broadcast shape.

    `reduce` is sum, mean, amax, amin, logsumexp, argmax or argmin.

    >>> points = torch.tensor([[0.0, 0.0], [3.0, 4.0]])
    >>> torch_ops.broadcast_reduce(points[:, None], points, "abs_diff", "sum", -1)
    tensor([[0., 7.],
            [7., 0.]])
    """
    lhs, rhs, weight, has_extra_dim = as_operands(lhs, rhs, weight)
    return torch.ops.gpuops.broadcast_reduce.default(
        lhs, rhs, op, reduce, dim, False if has_extra_dim else keepdim, weight=weight
    )


def broadcast_reduce_accumulate_(
    out: Tensor,
    lhs: Tensor | float,
    rhs: Tensor | float,
    op: str,
    reduce: str,
    *,
    weight: Tensor | float | None = None,
) -> None:
    """Reduce `weight * op(lhs, rhs)` to the shape of `out`, and add it to `out`.

    >>> out = torch.zeros(2)
    >>> x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> torch_ops.broadcast_reduce_accumulate_(out, x, x, "mul", "sum", weight=0.5)
    >>> out
    tensor([ 5., 10.])
    """
    lhs, rhs, weight, _ = as_operands(lhs, rhs, weight, out)
    torch.ops.gpuops.broadcast_reduce_accumulate_.default(out, lhs, rhs, op, reduce, weight=weight)
