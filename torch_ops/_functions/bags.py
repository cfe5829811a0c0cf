# mypy: warn-return-any=False
"""Lookups that pool each bag of ids into one row, and their gradients. See docs/bags.md."""

import torch
from torch import Tensor

from torch_ops._functions.numbers import update_factors
from torch_ops._functions.results import ValuesAndMaxPositions


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None = None,
    mode: str = "mean",
    *,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The sum, mean or max of each bag's rows. Unlike `F.embedding_bag`, it takes the table first.

    >>> table = torch.tensor([[1.0], [2.0], [4.0]])
    >>> torch_ops.embedding_bag(table, torch.tensor([0, 2, 1]), torch.tensor([0, 2]), "sum")
    tensor([[5.],
            [2.]])
    """
    return torch.ops.gpuops.embedding_bag.default(
        weight,
        indices,
        offsets,
        mode,
        per_sample_weights=per_sample_weights,
        include_last_offset=include_last_offset,
        padding_idx=padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        sparse=sparse,
    )


def embedding_bag_max(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None = None,
    *,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> ValuesAndMaxPositions:
    """Each bag's largest value in each column, and the position in `indices` that it came from.

    >>> table = torch.tensor([[1.0, 9.0], [5.0, 2.0]])
    >>> pooled = torch_ops.embedding_bag_max(table, torch.tensor([[0, 1]]))
    >>> pooled.values, pooled.max_positions
    (tensor([[5., 9.]]), tensor([[1, 0]], dtype=torch.int32))
    """
    values, max_positions = torch.ops.gpuops.embedding_bag_max.default(
        weight, indices, offsets, include_last_offset=include_last_offset, padding_idx=padding_idx
    )
    return ValuesAndMaxPositions(values, max_positions)


def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    num_rows: int,
    mode: str = "mean",
    *,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
    dtype: torch.dtype | None = None,
    max_positions: Tensor | None = None,
) -> Tensor:
    """The dense `[num_rows, width]` gradient of a table, given that of the pooled rows.

    >>> torch_ops.embedding_bag_backward(torch.tensor([[4.0]]), torch.tensor([[0, 2]]), None, 3)
    tensor([[2.],
            [0.],
            [2.]])
    """
    return torch.ops.gpuops.embedding_bag_backward.default(
        grad,
        indices,
        offsets,
        num_rows,
        mode,
        per_sample_weights=per_sample_weights,
        include_last_offset=include_last_offset,
        padding_idx=padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        dtype=dtype,
        max_positions=max_positions,
    )


def embedding_bag_accumulate_(
    table: Tensor,
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor | None = None,
    pooling: str = "mean",
    *,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
    alpha: float = 1.0,
    scale: Tensor | float | None = None,
    max_positions: Tensor | None = None,
) -> None:
    """Add `alpha * scale` times the bags' gradient to `table`, touching only the bags' rows.

    >>> table, grad, bags = torch.zeros(3, 1), torch.tensor([[4.0]]), torch.tensor([[0, 2]])
    >>> torch_ops.embedding_bag_accumulate_(table, grad, bags, pooling="sum", alpha=-0.5)
    >>> table.flatten()
    tensor([-2.,  0., -2.])
    """
    alpha, scale = update_factors(alpha, scale, table)
    torch.ops.gpuops.embedding_bag_accumulate_.default(
        table,
        grad,
        indices,
        offsets,
        pooling,
        per_sample_weights=per_sample_weights,
        include_last_offset=include_last_offset,
        padding_idx=padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        alpha=alpha,
        scale=scale,
        max_positions=max_positions,
    )
