# mypy: warn-return-any=False
"""One kind of operation on many items of different sizes, in one call. See docs/aggregates.md."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torch_ops._functions.numbers import number_as_tensor


def multi_dot(
    xs: Sequence[Tensor], ys: Sequence[Tensor], *, dtype: torch.dtype | None = None
) -> Tensor:
    """A 1-d tensor whose element `i` is `(xs[i] * ys[i]).sum()`, in float32 for half types.

    >>> grads = [torch.tensor([3.0, 4.0]), torch.ones(2, 2)]
    >>> torch_ops.multi_dot(grads, grads).sqrt()
    tensor([5., 2.])
    """
    return torch.ops.gpuops.multi_dot.default(xs, ys, dtype=dtype)


def multi_axpy_(ys: Sequence[Tensor], xs: Sequence[Tensor], alpha: Tensor | float) -> None:
    """`ys[i] += alpha[i] * xs[i]` for each item. A number or a 0-d `alpha` serves them all.

    >>> weights = [torch.zeros(2), torch.ones(1)]
    >>> torch_ops.multi_axpy_(weights, [torch.ones(2), torch.ones(1)], 2)
    >>> weights
    [tensor([2., 2.]), tensor([3.])]
    """
    alpha = number_as_tensor(alpha, torch.float64, ys[0].device if len(ys) > 0 else None)
    torch.ops.gpuops.multi_axpy_.default(ys, xs, alpha)


def multi_mm(lhs: Sequence[Tensor], rhs: Sequence[Tensor]) -> list[Tensor]:
    """The matrix products `lhs[i] @ rhs[i]`.

    >>> lhs, rhs = [torch.ones(1, 2), torch.ones(1, 3)], [torch.ones(2, 2), torch.ones(3, 1)]
    >>> torch_ops.multi_mm(lhs, rhs)
    [tensor([[2., 2.]]), tensor([[3.]])]
    """
    return torch.ops.gpuops.multi_mm.default(lhs, rhs)
