"""The best few of many: the top k of a slice, and nearest neighbours. See docs/select.md."""

from typing import Literal

import torch
from torch import Tensor

from torch_ops._functions.results import DistancesAndIndices, ValuesAndIndices


def topk(
    self: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    *,
    index_dtype: torch.dtype | None = None,
) -> ValuesAndIndices:
    """The first `k` of a stable sort along `dim`, so ties go to the lowest index. NaN is largest.

    >>> torch_ops.topk(torch.tensor([3, 2, 3, 2, 1, 1]), 3)
    ValuesAndIndices(values=tensor([3, 3, 2]), indices=tensor([0, 2, 1]))
    """
    values, indices = torch.ops.gpuops.topk.default(self, k, dim, largest, index_dtype=index_dtype)
    return ValuesAndIndices(values, indices)


def nearest(
    x: Tensor, y: Tensor, k: int = 1, metric: Literal["l1", "l2", "dot"] = "l2"
) -> DistancesAndIndices:
    """For each row of `x`, its `k` nearest rows of `y`, without storing the other distances.

    `x` is [..., n, width], `y` is [..., m, width], and the results are [..., n, k], nearest first.
    With "dot", the nearest have the largest products.

    >>> torch_ops.nearest(torch.tensor([[0.0, 0.0]]), torch.tensor([[6.0, 8.0], [3.0, 4.0]]))
    DistancesAndIndices(distances=tensor([[5.]]), indices=tensor([[1]]))
    """
    distances, indices = torch.ops.gpuops.nearest.default(x, y, k, metric)
    return DistancesAndIndices(distances, indices)
