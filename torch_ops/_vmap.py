"""torch.vmap rules. Each turns a batch of calls into one call on a wider or a taller table."""

from typing import Any, Protocol

import torch
from torch import Tensor

InDims = tuple[int | None, ...]


class Batch(Protocol):
    batch_size: int


def _batch_first(tensor: Tensor, dim: int | None, batch: Batch) -> Tensor:
    return tensor.expand(batch.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)


def _stacked_ids(indices: Tensor, num_rows: int, row_offset: int | None) -> Tensor:
    """Maps the ids of each sample, along dim 0, to its own part of a stack of tables.

    An id outside its table becomes -1, so that it cannot reach a neighbour's rows.
    """
    rows = indices.long() - (row_offset or 0)
    samples = torch.arange(rows.shape[0], device=rows.device).view(-1, *[1] * (rows.dim() - 1))
    return torch.where((rows >= 0) & (rows < num_rows), rows + samples * num_rows, -1)


def _embedding(
    batch: Batch,
    in_dims: InDims,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None = None,
    **options: Any,
) -> tuple[Tensor, int]:
    embedding = torch.ops.gpuops.embedding
    weight_dim, indices_dim = in_dims[:2]
    # Frequencies are counted within a sample, which takes a table for each.
    if weight_dim is None and not options.get("scale_grad_by_freq"):
        assert indices_dim is not None
        return embedding(weight, indices, padding_idx, **options), indices_dim

    weight = _batch_first(weight, weight_dim, batch)
    # Checks one sample's arguments, which the joined table would hide.
    embedding(
        weight.new_empty(weight.shape[1:], device="meta"),
        indices.to("meta"),
        padding_idx,
        **options,
    )
    _, num_rows, width = weight.shape
    if indices_dim is None:
        out = embedding(weight.transpose(0, 1).flatten(1), indices, padding_idx, **options)
        return out.unflatten(-1, (batch.batch_size, width)), indices.dim()

    indices = indices.movedim(indices_dim, 0)
    row_offset = options.get("row_offset")
    options["row_offset"] = None if row_offset is None else 0
    out = embedding(weight.flatten(0, 1), _stacked_ids(indices, num_rows, row_offset), **options)
    if padding_idx is not None:
        out = torch.where((indices.long() == padding_idx).unsqueeze(-1), out.detach(), out)
    return out, 0


def _embedding_backward(
    batch: Batch,
    in_dims: InDims,
    grad: Tensor,
    indices: Tensor,
    num_rows: int,
    padding_idx: int | None = None,
    **options: Any,
) -> tuple[Tensor, int]:
    backward = torch.ops.gpuops.embedding_backward
    grad_dim, indices_dim = in_dims[:2]
    size = batch.batch_size
    grad = _batch_first(grad, grad_dim, batch)
    if indices_dim is not None:
        indices = indices.movedim(indices_dim, 0)
    # Checks one sample's arguments, which the joined table would hide.
    one_sample = indices.shape if indices_dim is None else indices.shape[1:]
    backward(
        grad.new_empty(grad.shape[1:], device="meta"),
        indices.new_empty(one_sample, device="meta"),
        num_rows,
        padding_idx,
        **options,
    )
    if indices_dim is None:
        table = backward(grad.movedim(0, -2).flatten(-2), indices, num_rows, padding_idx, **options)
        return table.unflatten(1, (size, grad.shape[-1])), 1

    row_offset = options.get("row_offset")
    options["row_offset"] = None if row_offset is None else 0
    rows = _stacked_ids(indices, num_rows, row_offset)
    if padding_idx is not None:
        # Every sample's padding becomes the first sample's, or an id outside the shard.
        rows = rows.masked_fill(
            indices.long() == padding_idx, padding_idx if row_offset is None else -1
        )
    stacked_padding = padding_idx if row_offset is None and size > 0 else None
    tables = backward(grad, rows, size * num_rows, stacked_padding, **options)
    return tables.unflatten(0, (size, num_rows)), 0


def register() -> None:
    torch.library.register_vmap("gpuops::embedding", _embedding)
    torch.library.register_vmap("gpuops::embedding_backward", _embedding_backward)
