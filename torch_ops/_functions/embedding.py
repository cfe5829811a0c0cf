# mypy: warn-return-any=False
"""Lookups in a table, and their gradients. See docs/embedding.md."""

import torch
from torch import Tensor

from torch_ops._functions.numbers import update_factors


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    row_offset: int | None = None,
) -> Tensor:
    """The rows of `weight` that `indices` names. Unlike `F.embedding`, it takes the table first.

    >>> table = torch.tensor([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]])
    >>> torch_ops.embedding(table, torch.tensor([2, 0]))
    tensor([[4., 5.],
            [0., 1.]])
    """
    return torch.ops.gpuops.embedding.default(
        weight,
        indices,
        padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        sparse=sparse,
        row_offset=row_offset,
    )


def embedding_backward(
    grad: Tensor,
    indices: Tensor,
    num_rows: int,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    dtype: torch.dtype | None = None,
    row_offset: int | None = None,
) -> Tensor:
    """The dense `[num_rows, width]` gradient of a table, given that of a lookup's result.

    >>> torch_ops.embedding_backward(torch.ones(3, 2), torch.tensor([1, 0, 1]), num_rows=3)
    tensor([[1., 1.],
            [2., 2.],
            [0., 0.]])
    """
    return torch.ops.gpuops.embedding_backward.default(
        grad,
        indices,
        num_rows,
        padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        dtype=dtype,
        row_offset=row_offset,
    )


def embedding_accumulate_(
    table: Tensor,
    grad: Tensor,
    indices: Tensor,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    alpha: float = 1.0,
    scale: Tensor | float | None = None,
    row_offset: int | None = None,
) -> None:
    """`table[indices[i]] += alpha * scale * grad[i]`, touching no other row.

    >>> table = torch.zeros(2, 2)
    >>> torch_ops.embedding_accumulate_(table, torch.ones(2, 2), torch.tensor([1, 1]), alpha=-0.5)
    >>> table
    tensor([[ 0.,  0.],
            [-1., -1.]])
    """
    alpha, scale = update_factors(alpha, scale, table)
    torch.ops.gpuops.embedding_accumulate_.default(
        table,
        grad,
        indices,
        padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        alpha=alpha,
        scale=scale,
        row_offset=row_offset,
    )


def embedding_accumulate_sorted_(
    table: Tensor,
    grad: Tensor,
    sorted_indices: Tensor,
    positions: Tensor | None = None,
    *,
    alpha: float = 1.0,
    scale: Tensor | float | None = None,
) -> None:
    """`table[sorted_indices[i]] += alpha * scale * grad[positions[i]]`, with no sort of its own.

    >>> table, grad = torch.zeros(2, 1), torch.tensor([[1.0], [2.0], [4.0]])
    >>> sorted_ids, positions = torch_ops.sort(torch.tensor([1, 0, 1]))
    >>> torch_ops.embedding_accumulate_sorted_(table, grad, sorted_ids, positions)
    >>> table
    tensor([[2.],
            [5.]])
    """
    alpha, scale = update_factors(alpha, scale, table)
    torch.ops.gpuops.embedding_accumulate_sorted_.default(
        table, grad, sorted_indices, positions, alpha=alpha, scale=scale
    )
