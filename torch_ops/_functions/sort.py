"""Stable sorts along one dim or several. See docs/sort.md."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torch_ops._functions.results import KeysAndValues, ValuesAndIndices


def sort(
    self: Tensor,
    dim: int | Sequence[int] = -1,
    descending: bool = False,
    *,
    index_dtype: torch.dtype | None = None,
) -> ValuesAndIndices:
    """The sorted values and where each came from, as `torch.sort(stable=True)` gives them.

    >>> torch_ops.sort(torch.tensor([3, 1, 2]))
    ValuesAndIndices(values=tensor([1, 2, 3]), indices=tensor([1, 2, 0]))
    """
    values, indices = torch.ops.gpuops.sort.default(self, dim, descending, index_dtype=index_dtype)
    return ValuesAndIndices(values, indices)


def sort_(self: Tensor, dim: int | Sequence[int] = -1, descending: bool = False) -> None:
    """Sort `self` in place, without making indices.

    >>> x = torch.tensor([3, 1, 2])
    >>> torch_ops.sort_(x, descending=True)
    >>> x
    tensor([3, 2, 1])
    """
    torch.ops.gpuops.sort_.default(self, dim, descending)


def sort_by_key(
    keys: Tensor, values: Tensor, dim: int | Sequence[int] = -1, descending: bool = False
) -> KeysAndValues:
    """The sorted keys, and the values in their keys' new order.

    >>> torch_ops.sort_by_key(torch.tensor([3, 1, 2]), torch.tensor([30, 10, 20]))
    KeysAndValues(keys=tensor([1, 2, 3]), values=tensor([10, 20, 30]))
    """
    keys, values = torch.ops.gpuops.sort_by_key.default(keys, values, dim, descending)
    return KeysAndValues(keys, values)


def sort_by_key_(
    keys: Tensor, values: Tensor, dim: int | Sequence[int] = -1, descending: bool = False
) -> None:
    """Sort `keys` in place, and move each of `values` with its key.

    >>> scores, ids = torch.tensor([0.2, 0.9, 0.5]), torch.tensor([7, 8, 9])
    >>> torch_ops.sort_by_key_(scores, ids, descending=True)
    >>> ids
    tensor([8, 9, 7])
    """
    torch.ops.gpuops.sort_by_key_.default(keys, values, dim, descending)
