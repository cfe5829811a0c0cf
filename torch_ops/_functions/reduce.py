# mypy: warn-return-any=False
"""Reductions. A `dim` of None means all dims. See docs/reductions.md."""

from collections.abc import Sequence

import torch
from torch import Tensor
from typing_extensions import overload

from torch_ops._functions.results import ValuesAndIndices

Dims = int | Sequence[int] | None


def sum(
    self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """The sum over `dim`. On CUDA, a sum over trailing dims has the same bits in any batch.

    >>> torch_ops.sum(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), -1)
    tensor([3., 7.])
    """
    return torch.ops.gpuops.sum.default(self, dim, keepdim, dtype=dtype)


def mean(
    self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """The mean over `dim`. Integers need a floating-point `dtype`.

    >>> torch_ops.mean(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), 0)
    tensor([2., 3.])
    """
    return torch.ops.gpuops.mean.default(self, dim, keepdim, dtype=dtype)


def prod(
    self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """The product over `dim`.

    >>> torch_ops.prod(torch.tensor([2, 3, 4]))
    tensor(24)
    """
    return torch.ops.gpuops.prod.default(self, dim, keepdim, dtype=dtype)


def amax(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value over `dim`. Ties share the gradient equally.

    >>> torch_ops.amax(torch.tensor([[1, 5], [3, 2]]), -1)
    tensor([5, 3])
    """
    return torch.ops.gpuops.amax.default(self, dim, keepdim)


def amin(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value over `dim`. Ties share the gradient equally.

    >>> torch_ops.amin(torch.tensor([[1, 5], [3, 2]]), -1)
    tensor([1, 2])
    """
    return torch.ops.gpuops.amin.default(self, dim, keepdim)


def logsumexp(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(self)))` over `dim`, without overflow.

    >>> torch_ops.logsumexp(torch.tensor([100.0, 100.0]))
    tensor(100.6931)
    """
    return torch.ops.gpuops.logsumexp.default(self, dim, keepdim)


@overload
def max(self: Tensor) -> Tensor: ...
@overload
def max(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
def max(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | ValuesAndIndices:
    """The largest element or, along `dim`, the largest values and the first index of each.

    >>> x = torch.tensor([[1, 5], [3, 2]])
    >>> torch_ops.max(x)
    tensor(5)
    >>> torch_ops.max(x, -1)
    ValuesAndIndices(values=tensor([5, 3]), indices=tensor([1, 0]))
    """
    if dim is None and not keepdim:
        return torch.ops.gpuops.max.default(self)
    values, indices = torch.ops.gpuops.max.dim(self, dim, keepdim)
    return ValuesAndIndices(values, indices)


@overload
def min(self: Tensor) -> Tensor: ...
@overload
def min(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
def min(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | ValuesAndIndices:
    """The smallest element or, along `dim`, the smallest values and the first index of each.

    >>> x = torch.tensor([[1, 5], [3, 2]])
    >>> torch_ops.min(x)
    tensor(1)
    >>> torch_ops.min(x, -1)
    ValuesAndIndices(values=tensor([1, 2]), indices=tensor([0, 1]))
    """
    if dim is None and not keepdim:
        return torch.ops.gpuops.min.default(self)
    values, indices = torch.ops.gpuops.min.dim(self, dim, keepdim)
    return ValuesAndIndices(values, indices)


def argmax(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest element, along `dim` or in the flattened tensor.

    >>> torch_ops.argmax(torch.tensor([1, 5, 5]))
    tensor(1)
    """
    return torch.ops.gpuops.argmax.default(self, dim, keepdim)


def argmin(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest element, along `dim` or in the flattened tensor.

    >>> torch_ops.argmin(torch.tensor([[1, 5], [3, 2]]), -1)
    tensor([0, 1])
    """
    return torch.ops.gpuops.argmin.default(self, dim, keepdim)


def reduce(
    self: Tensor,
    op: str,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    map: str = "identity",
    dtype: torch.dtype | None = None,
    splits: int | None = None,
) -> Tensor:
    """`op(map(self))` over `dim`, without storing `map(self)`.

    `op` is sum, mean, prod, amax, amin or logsumexp, and `map` is identity, abs or square.

    >>> torch_ops.reduce(torch.tensor([3.0, -4.0]), "sum", map="square")
    tensor(25.)
    """
    return torch.ops.gpuops.reduce.default(
        self, op, dim, keepdim, map=map, dtype=dtype, splits=splits
    )


def reduce_accumulate_(
    out: Tensor, self: Tensor, op: str = "sum", *, map: str = "identity"
) -> None:
    """Reduce `map(self)` to the shape of `out`, and add it to `out`.

    >>> out = torch.ones(2)
    >>> torch_ops.reduce_accumulate_(out, torch.tensor([[1.0, 2.0], [3.0, 4.0]]))
    >>> out
    tensor([5., 7.])
    """
    torch.ops.gpuops.reduce_accumulate_.default(out, self, op, map=map)
