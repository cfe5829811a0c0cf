"""DTensor rules for the lookup and its gradients. A shard of rows is a call with `row_offset`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed._functional_collectives import _are_we_tracing
from torch.distributed.tensor import DTensor, Shard

from torch_ops._interop.dtensor.shards import (
    Call,
    Placements,
    from_local,
    local_range,
    register_rule,
    sharded_dim,
    to_local,
    to_local_or_none,
    updating,
)
from torch_ops._interop.dtensor.tables import (
    Split,
    note_forward,
    placements_for_gradient,
    split_call,
)

ops = torch.ops.gpuops


def _check_ids(ids: Tensor, num_rows: int) -> None:
    """A shard skips the ids outside it, so look them up in a whole table that takes no memory."""
    ones = torch.ones((), device=ids.device).expand(num_rows, 1)
    found = ops.embedding(ones, ids)
    if _are_we_tracing():  # A graph would drop a lookup that nothing uses.
        torch._assert_async(found.all())


def _local_rows(
    call: Call, table: Placements, num_rows: int, ids: Tensor, row_offset: int | None
) -> tuple[int | None, int]:
    """This rank's `row_offset` and number of rows."""
    if Shard(0) not in table:
        return row_offset, num_rows
    if row_offset is None:
        _check_ids(ids, num_rows)
    start, length = local_range(call.mesh, table, 0, num_rows)
    return start + (row_offset or 0), length


def _split(table: Placements, indices: DTensor, share_batch: bool) -> Split:
    batch_dims: Sequence[int | None] = [
        sharded_dim(placement) if share_batch else None for placement in indices.placements
    ]
    return split_call(table, batch_dims, indices.dim())


def _embedding(
    call: Call,
    weight: DTensor,
    indices: DTensor,
    padding_idx: int | None = None,
    *,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    row_offset: int | None = None,
) -> DTensor:
    note_forward(call, weight, sparse)
    split = _split(weight.placements, indices, share_batch=True)
    ids = to_local(indices, split.ids)
    offset, _ = _local_rows(call, split.table, weight.shape[0], ids, row_offset)
    rows = call.operator(to_local(weight, split.table), ids, row_offset=offset)
    return from_local(rows, call.mesh, split.output, call.result)


def _backward(
    call: Call,
    grad: DTensor,
    indices: DTensor,
    num_rows: int,
    padding_idx: int | None = None,
    *,
    row_offset: int | None = None,
    **options: Any,
) -> DTensor:
    # Frequencies are those of the whole batch.
    share_batch = not options.get("scale_grad_by_freq")
    split = _split(placements_for_gradient(call, grad), indices, share_batch)
    ids = to_local(indices, split.ids)
    offset, length = _local_rows(call, split.table, num_rows, ids, row_offset)
    table = call.operator(
        to_local(grad, split.output_grad), ids, length, padding_idx, row_offset=offset, **options
    )
    return from_local(table, call.mesh, split.table_grad, call.result)


def _accumulate(
    call: Call,
    table: DTensor,
    grad: DTensor,
    indices: DTensor,
    padding_idx: int | None = None,
    *,
    scale: DTensor | None = None,
    row_offset: int | None = None,
    **options: Any,
) -> None:
    split = _split(table.placements, indices, share_batch=False)  # Every replica needs every id.
    ids = to_local(indices, split.ids)
    offset, _ = _local_rows(call, split.table, table.shape[0], ids, row_offset)
    options.update(scale=to_local_or_none(scale, call.replicated), row_offset=offset)
    with updating(table, split.table) as shard:
        call.operator(shard, to_local(grad, split.output_grad), ids, padding_idx, **options)


def _accumulate_sorted(
    call: Call,
    table: DTensor,
    grad: DTensor,
    sorted_indices: DTensor,
    positions: DTensor | None = None,
    *,
    scale: DTensor | None = None,
    **options: Any,
) -> None:
    split = _split(table.placements, sorted_indices, share_batch=False)
    ids = to_local(sorted_indices, split.ids)
    rows = to_local(grad, split.output_grad)
    picks = to_local_or_none(positions, split.ids)
    offset, _ = _local_rows(call, split.table, table.shape[0], ids, None)
    options.update(scale=to_local_or_none(scale, call.replicated))
    with updating(table, split.table) as shard:
        if offset is None:
            call.operator(shard, rows, ids, picks, **options)
        else:  # Only the operator that sorts takes a row_offset.
            rows = rows if picks is None else ops.embedding(rows, picks)
            ops.embedding_accumulate_(shard, rows, ids, row_offset=offset, **options)


def register() -> None:
    register_rule(ops.embedding.default, _embedding)
    register_rule(ops.embedding_backward.default, _backward)
    register_rule(ops.embedding_accumulate_.default, _accumulate)
    register_rule(ops.embedding_accumulate_sorted_.default, _accumulate_sorted)
