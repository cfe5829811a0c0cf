"""How the ranks share a call on a table, for plain lookups and for bags."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from torch_ops._interop.dtensor.shards import Call, Placements, sharded_dim


class Split(NamedTuple):
    """The placements of a call's tensors, one for each mesh dim."""

    table: Placements
    table_grad: Placements
    ids: Placements
    output: Placements
    output_grad: Placements


def split_call(
    table: Sequence[Placement | None], batch_dims: Sequence[int | None], last_dim: int
) -> Split:
    """A sharded table stays where it is. Along other mesh dims, the batch may be shared out.

    `last_dim` is the output's.
    """
    whole = Replicate()
    choices: list[tuple[Placement, ...]] = []
    for placement, batch_dim in zip(table, batch_dims, strict=True):
        if sharded_dim(placement) == 0:
            choices.append((Shard(0), Shard(0), whole, Partial(), whole))
        elif sharded_dim(placement) == 1:
            choices.append((Shard(1), Shard(1), whole, Shard(last_dim), Shard(last_dim)))
        elif batch_dim is not None:
            batch = Shard(batch_dim)
            choices.append((whole, Partial(), batch, batch, batch))
        else:
            choices.append((whole,) * len(Split._fields))
    return Split(*zip(*choices, strict=True))


# The placements of the last table of each shape that was read with a gradient to come.
_last_read: dict[tuple[DeviceMesh, str], Placements] = {}


def note_forward(call: Call, table: DTensor, sparse: bool) -> None:
    if not (table.requires_grad and torch.is_grad_enabled()):
        return
    if sparse:
        raise RuntimeError(
            f"{call.operator.name()}: sparse must be False for a DTensor, which cannot be sparse"
        )
    _last_read[call.mesh, str(table.shape)] = table.placements


def placements_for_gradient(call: Call, grad: DTensor) -> Placements:
    """The table's placements, which the backward operators' arguments do not tell.

    This is a choice of layout: the gradient's value is the same under any.
    """
    node = torch._C._current_autograd_node()
    if node is not None and node.name().startswith("GpuopsEmbedding"):
        leaf = getattr(node.next_functions[0][0], "variable", None)
        if isinstance(leaf, DTensor) and leaf.shape == call.result.shape:
            return leaf.placements
        if placements := _last_read.get((call.mesh, str(call.result.shape))):
            return placements
    return [Shard(1) if sharded_dim(p) == grad.dim() - 1 else Replicate() for p in grad.placements]
