"""torch.vmap rules. A batch on the same edges becomes more columns, and any other one big graph."""

from typing import Any

import torch
from torch import Tensor

from torch_ops._interop.vmap.embedding import stacked_ids
from torch_ops._interop.vmap.named_call import NamedCall, register_rule

# The tensors that have a row for each edge or for each node of one side.
_WITH_ROWS = ("x", "y", "src", "weight", "rivals", "rival_weight", "extremes")


def _sample_shape(call: NamedCall, name: str) -> torch.Size:
    return call.samples(name).shape[1:]


def _joined(call: NamedCall, sizes: dict[str, int]) -> dict[str, Any]:
    """The samples as separate parts of one graph. `sizes` has the nodes that each index names."""
    changes: dict[str, Any] = {
        name: None for name in ("by_target", "by_source") if name in call.arguments
    }
    for name in filter(call.has, _WITH_ROWS):
        changes[name] = call.samples(name).flatten(0, 1)
    for name in filter(call.has, sizes):
        changes[name] = stacked_ids(call.samples(name).long(), sizes[name], None).flatten()
    if "size" in call.arguments:
        changes["size"] = call.batch.batch_size * call.arguments["size"]
    return changes


def _split(call: NamedCall, rows: Tensor, per_sample: int) -> Tensor:
    return torch.unflatten(rows, 0, (call.batch.batch_size, per_sample))


def _along_dim(call: NamedCall, *, keeps_shape: bool) -> tuple[Tensor, int]:
    src = call.samples("src")
    dim = call.arguments.get("dim", 0) % (src.dim() - 1) + 1
    if not call.is_batched("index"):
        if "dim" in call.arguments:
            return call.run(src=src, dim=dim), 0
        if not call.is_batched("by_target"):
            return call.run(src=src.movedim(0, 1)), 1
    size = call.arguments["size"]
    changes = _joined(call, {"index": size}) | {"src": src.movedim(dim, 1).flatten(0, 1)}
    out = call.run(**changes | ({"dim": 0} if "dim" in call.arguments else {}))
    return _split(call, out, src.shape[dim] if keeps_shape else size).movedim(1, dim), 0


def _segment_reduce(call: NamedCall) -> tuple[Tensor, int]:
    src = call.samples("src")
    dim = call.arguments["dim"] % (src.dim() - 1) + 1
    if not call.is_batched("offsets"):
        return call.run(src=src, dim=dim), 0
    # What lies between two samples' segments becomes one more segment, which is dropped.
    slices, offsets = src.shape[dim], call.samples("offsets").long()
    joined = stacked_ids(offsets, slices + 1, None).flatten()
    rows = src.movedim(dim, 1)
    rows = torch.cat([rows, rows.new_zeros(rows.shape[0], 1, *rows.shape[2:])], 1).flatten(0, 1)
    out = call.run(src=rows, offsets=torch.cat([joined, joined.new_full([1], len(rows))]), dim=0)
    return _split(call, out, offsets.shape[1])[:, :-1].movedim(1, dim), 0


def _propagate(call: NamedCall) -> tuple[Tensor, int]:
    only_x_is_batched = not call.is_batched(*(name for name in call.arguments if name != "x"))
    has_heads = call.has("weight") and len(_sample_shape(call, "weight")) == 2
    if only_x_is_batched and not has_heads and not call.has("rivals"):
        return call.run(x=call.samples("x").movedim(0, 1)), 1
    size = call.arguments["size"]
    changes = _joined(call, {"source": _sample_shape(call, "x")[0], "target": size})
    return _split(call, call.run(**changes), size), 0


def _edge_dots(call: NamedCall) -> tuple[Tensor, int]:
    sizes = {"source": _sample_shape(call, "x")[0], "target": _sample_shape(call, "y")[0]}
    (edges,) = _sample_shape(call, next(filter(call.has, sizes)))
    return _split(call, call.run(**_joined(call, sizes)), edges), 0


def _group_edges(call: NamedCall) -> tuple[Tensor, int]:
    ends = {name: call.samples(name) for name in ("source", "target") if call.has(name)}
    samples = range(call.batch.batch_size)
    groups = [call.run(**{name: end[i] for name, end in ends.items()}) for i in samples]
    return torch.stack(groups), 0


def register() -> None:
    register_rule("scatter", lambda call: _along_dim(call, keeps_shape=False))
    register_rule("scatter_softmax", lambda call: _along_dim(call, keeps_shape=True))
    register_rule("_scatter_softmax", lambda call: _along_dim(call, keeps_shape=True))
    register_rule("segment_reduce", _segment_reduce)
    register_rule("propagate", _propagate)
    register_rule("_propagate", _propagate)
    register_rule("_edge_dots", _edge_dots)
    register_rule("_group_edges", _group_edges)
