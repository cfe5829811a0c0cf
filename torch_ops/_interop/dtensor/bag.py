"""DTensor rules for bags, which are shared out by columns or, with 2-d ids, by batch."""

from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Shard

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


def _split(table: Placements, indices: DTensor, share_batch: bool) -> Split:
    # A bag's rows must be on one rank, so shards of rows are exchanged for shards of columns.
    columns = [Shard(1) if placement == Shard(0) else placement for placement in table]
    share_batch = share_batch and indices.dim() == 2
    batch_dims = [0 if share_batch and sharded_dim(p) == 0 else None for p in indices.placements]
    return split_call(columns, batch_dims, last_dim=1)


def _shifted(call: Call, split: Split, indices: DTensor, positions: Tensor, sign: int) -> Tensor:
    """Turns positions in this rank's ids into positions in all of them, or back with `sign` -1."""
    if Shard(0) not in split.ids:
        return positions
    first_bag, _ = local_range(call.mesh, split.ids, 0, indices.shape[0])
    return torch.where(positions < 0, positions, positions + sign * first_bag * indices.shape[1])


def _run(
    call: Call,
    split: Split,
    leading: list[Tensor],
    indices: DTensor,
    offsets: DTensor | None,
    *args: Any,
    **options: Any,
) -> Any:
    """Calls the operator on this rank's part. `leading` are its arguments before the ids."""
    for name, placements in (("per_sample_weights", split.ids), ("scale", call.replicated)):
        if options.get(name) is not None:
            options[name] = to_local(options[name], placements)
    if options.get("max_positions") is not None:
        positions = to_local(options["max_positions"], split.output)
        options["max_positions"] = _shifted(call, split, indices, positions, sign=-1)
    bags = to_local(indices, split.ids), to_local_or_none(offsets, call.replicated)
    return call.operator(*leading, *bags, *args, **options)


def _bag(
    call: Call,
    weight: DTensor,
    indices: DTensor,
    offsets: DTensor | None = None,
    *args: Any,
    **options: Any,
) -> DTensor:
    note_forward(call, weight, options.get("sparse", False))
    split = _split(weight.placements, indices, share_batch=True)
    out = _run(call, split, [to_local(weight, split.table)], indices, offsets, *args, **options)
    return from_local(out, call.mesh, split.output, call.result)


def _bag_max(
    call: Call, weight: DTensor, indices: DTensor, offsets: DTensor | None = None, **options: Any
) -> tuple[DTensor, DTensor]:
    note_forward(call, weight, sparse=False)
    split = _split(weight.placements, indices, share_batch=True)
    table = to_local(weight, split.table)
    values, positions = _run(call, split, [table], indices, offsets, **options)
    positions = _shifted(call, split, indices, positions, sign=1)
    return (
        from_local(values, call.mesh, split.output, call.result[0]),
        from_local(positions, call.mesh, split.output, call.result[1]),
    )


def _backward(call: Call, grad: DTensor, indices: DTensor, *args: Any, **options: Any) -> DTensor:
    wanted = placements_for_gradient(call, grad)
    # Frequencies are those of the whole batch.
    split = _split(wanted, indices, share_batch=not options.get("scale_grad_by_freq"))
    local = _run(call, split, [to_local(grad, split.output_grad)], indices, *args, **options)
    table = from_local(local, call.mesh, split.table_grad, call.result)
    placements = [w if w == Shard(0) else p for w, p in zip(wanted, table.placements, strict=True)]
    return from_local(to_local(table, placements).contiguous(), call.mesh, placements, call.result)


def _accumulate(
    call: Call,
    table: DTensor,
    grad: DTensor,
    indices: DTensor,
    offsets: DTensor | None = None,
    *args: Any,
    **options: Any,
) -> None:
    split = _split(table.placements, indices, share_batch=False)  # Every replica needs every id.
    with updating(table, split.table) as shard:
        leading = [shard, to_local(grad, split.output_grad)]
        _run(call, split, leading, indices, offsets, *args, **options)


def _dots(call: Call, grad: DTensor, weight: DTensor, indices: DTensor, *args: Any) -> DTensor:
    split = _split(weight.placements, indices, share_batch=True)
    leading = [to_local(grad, split.output_grad), to_local(weight, split.table)]
    placements = [Partial() if placement == Shard(1) else placement for placement in split.output]
    return from_local(
        _run(call, split, leading, indices, *args), call.mesh, placements, call.result
    )


def register() -> None:
    ops = torch.ops.gpuops
    register_rule(ops.embedding_bag.default, _bag)
    register_rule(ops.embedding_bag_max.default, _bag_max)
    register_rule(ops.embedding_bag_backward.default, _backward)
    register_rule(ops.embedding_bag_accumulate_.default, _accumulate)
    register_rule(ops._embedding_bag_dots.default, _dots)
