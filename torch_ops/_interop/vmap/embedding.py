"""torch.vmap rules. Each turns a batch of calls into one call on a wider or a taller table."""

from functools import partial

import torch
from torch import Tensor

from torch_ops._interop.vmap.batch import Batch, InDims, batch_first, meta_sample


def stacked_ids(ids: Tensor, num_rows: int, row_offset: int | None) -> Tensor:
    """Maps the ids of each sample, along dim 0, to its own part of a stack of tables.

    An id outside its table becomes -1, so that it cannot reach a neighbour's rows.
    """
    rows = ids - (row_offset or 0)
    samples = torch.arange(rows.shape[0], device=rows.device).view(-1, *[1] * (rows.dim() - 1))
    return torch.where((rows >= 0) & (rows < num_rows), rows + samples * num_rows, -1)


def _stacked_offset(row_offset: int | None) -> int | None:
    """A stack of shards is a shard, which skips the id -1. A stack of whole tables refuses it."""
    return None if row_offset is None else 0


def _embedding(
    batch: Batch,
    in_dims: InDims,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    row_offset: int | None = None,
) -> tuple[Tensor, int]:
    embedding = partial(
        torch.ops.gpuops.embedding,
        padding_idx=padding_idx,
        scale_grad_by_freq=scale_grad_by_freq,
        row_offset=row_offset,
    )
    weight_dim, indices_dim = in_dims[:2]
    # Frequencies are counted within a sample, which takes a table for each.
    if weight_dim is None and not scale_grad_by_freq:
        assert indices_dim is not None
        return embedding(weight, indices, sparse=sparse), indices_dim

    # From here on the gradient is dense: a sparse one cannot flow back through a reshape.
    embedding(meta_sample(weight, weight_dim), meta_sample(indices, indices_dim))
    weight = batch_first(weight, weight_dim, batch)
    _, num_rows, width = weight.shape
    if indices_dim is None:
        out = embedding(weight.transpose(0, 1).flatten(1), indices)
        return out.unflatten(-1, (batch.batch_size, width)), indices.dim()

    ids = indices.movedim(indices_dim, 0).long()
    rows = stacked_ids(ids, num_rows, row_offset)
    out = embedding(
        weight.flatten(0, 1), rows, padding_idx=None, row_offset=_stacked_offset(row_offset)
    )
    if padding_idx is not None:
        out = torch.where((ids == padding_idx).unsqueeze(-1), out.detach(), out)
    return out, 0


def _embedding_backward(
    batch: Batch,
    in_dims: InDims,
    grad: Tensor,
    indices: Tensor,
    num_rows: int,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    dtype: torch.dtype | None = None,
    row_offset: int | None = None,
) -> tuple[Tensor, int]:
    backward = partial(
        torch.ops.gpuops.embedding_backward,
        scale_grad_by_freq=scale_grad_by_freq,
        dtype=dtype,
        row_offset=row_offset,
    )
    grad_dim, indices_dim = in_dims[:2]
    size = batch.batch_size
    backward(meta_sample(grad, grad_dim), meta_sample(indices, indices_dim), num_rows, padding_idx)
    grad = batch_first(grad, grad_dim, batch)
    if indices_dim is None:
        table = backward(grad.movedim(0, -2).flatten(-2), indices, num_rows, padding_idx)
        return table.unflatten(1, (size, grad.shape[-1])), 1

    ids = indices.movedim(indices_dim, 0).long()
    rows = stacked_ids(ids, num_rows, row_offset)
    if padding_idx is not None:
        # Every sample's padding becomes the first sample's, or an id outside the shard.
        rows = rows.masked_fill(ids == padding_idx, padding_idx if row_offset is None else -1)
    padding = padding_idx if row_offset is None and size > 0 else None
    tables = backward(grad, rows, size * num_rows, padding, row_offset=_stacked_offset(row_offset))
    return tables.unflatten(0, (size, num_rows)), 0


def register() -> None:
    torch.library.register_vmap("gpuops::embedding", _embedding)
    torch.library.register_vmap("gpuops::embedding_backward", _embedding_backward)
