# mypy: warn-return-any=False
"""Scatters and message passing. See docs/scatter.md."""

import torch
from torch import Tensor


def scatter(src: Tensor, index: Tensor, size: int, reduce: str = "sum", *, dim: int = 0) -> Tensor:
    """Sends slice `i` of `src` along `dim` to slice `index[i]` of a result of length `size`.

    `reduce` is "sum", "mean", "amax" or "amin". A slot that gets nothing is 0.

    >>> torch_ops.scatter(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([2, 0, 2]), size=4)
    tensor([2., 0., 5., 0.])
    """
    return torch.ops.gpuops.scatter.default(src, index, size, reduce, dim=dim)


def segment_reduce(src: Tensor, offsets: Tensor, reduce: str = "sum", *, dim: int = 0) -> Tensor:
    """Reduces the slices of `src` from `offsets[j]` up to `offsets[j + 1]`, for each `j`.

    >>> torch_ops.segment_reduce(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([0, 2, 2, 3]), "mean")
    tensor([1.5000, 0.0000, 4.0000])
    """
    return torch.ops.gpuops.segment_reduce.default(src, offsets, reduce, dim=dim)


def scatter_softmax(src: Tensor, index: Tensor, size: int, *, dim: int = 0) -> Tensor:
    """The softmax among the slices of `src` that have the same `index`, in the shape of `src`.

    >>> torch_ops.scatter_softmax(torch.tensor([3.0, 1.0, 3.0]), torch.tensor([1, 0, 1]), size=2)
    tensor([0.5000, 1.0000, 0.5000])
    """
    return torch.ops.gpuops.scatter_softmax.default(src, index, size, dim=dim)


def propagate(
    x: Tensor,
    source: Tensor,
    target: Tensor,
    size: int,
    reduce: str = "sum",
    *,
    weight: Tensor | None = None,
) -> Tensor:
    """`scatter(x[source], target, size, reduce)`, without storing the messages `x[source]`.

    `weight` scales each edge's message. It is `[edges]`, or `[edges, heads]` for an `x` of
    `[nodes, heads, width]`. Use a `Graph` for edges that serve more than one call.

    >>> x, source, target = torch.tensor([[1.0], [2.0]]), torch.tensor([0, 1]), torch.tensor([1, 1])
    >>> torch_ops.propagate(x, source, target, size=2, weight=torch.tensor([10.0, 1.0]))
    tensor([[ 0.],
            [12.]])
    """
    return torch.ops.gpuops.propagate.default(x, source, target, size, reduce, weight=weight)
