"""DTensor rules for the reductions. Each rank reduces its shard, and only the results travel.

They are gathered and merged by our operators, since a backend's own maximum may lose a NaN.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from torch_ops._interop.dtensor.shards import (
    Call,
    Placements,
    from_local,
    local_range,
    meta,
    register_rule,
    sharded_dim,
    to_local,
)

ops = torch.ops.gpuops


class _Shard:
    """This rank's part of a reduction's input."""

    def __init__(self, x: DTensor, dim: Sequence[int] | None) -> None:
        self.mesh = x.device_mesh
        self.shape = x.shape
        self.dims = sorted(d % x.dim() for d in dim or range(x.dim())) if x.dim() else []
        self.placements: list[Placement] = []
        shortest = list(x.shape)
        for ranks, placement in zip(self.mesh.shape, x.placements, strict=True):
            axis = sharded_dim(placement)
            if axis is not None and axis in self.dims:
                last = shortest[axis] - (ranks - 1) * ((shortest[axis] + ranks - 1) // ranks)
                if last > 0:
                    shortest[axis] = last
                else:  # An empty shard has no maximum, and a dim this short is cheap to gather.
                    axis = None
            self.placements.append(Replicate() if axis is None else placement)
        self.local = to_local(x, self.placements)
        self.is_split = any(sharded_dim(p) in self.dims for p in self.placements)

    def reduced(self, across_ranks: Placement) -> Placements:
        """The placements of a result that keeps its dims."""
        return [across_ranks if sharded_dim(p) in self.dims else p for p in self.placements]

    def start(self, dim: int) -> int:
        return local_range(self.mesh, self.placements, dim, self.shape[dim])[0]

    def gather(self, result: Tensor) -> Tensor:
        """All ranks' results, side by side along the reduced dims."""
        shape = [1 if dim in self.dims else size for dim, size in enumerate(self.shape)]
        for ranks, placement in zip(self.mesh.shape, self.placements, strict=True):
            if (axis := sharded_dim(placement)) is not None and axis in self.dims:
                shape[axis] *= ranks
        results = from_local(result, self.mesh, self.placements, meta(shape, result.dtype))
        return to_local(results, self.reduced(Replicate()))

    def result(self, kept: Tensor, whole: Tensor, across_ranks: Placement | None = None) -> DTensor:
        """Wraps a local result, first dropping as many reduced dims as `whole` has lost."""
        dropped = self.dims[: len(self.shape) - whole.dim()]
        placements = [
            p if (axis := sharded_dim(p)) is None else Shard(axis - sum(d < axis for d in dropped))
            for p in self.reduced(across_ranks or Replicate())
        ]
        return from_local(kept.squeeze(dropped), self.mesh, placements, whole)


def _accumulator_of(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32 if dtype.is_floating_point else torch.int64)


def _values(shard: _Shard, whole: Tensor, op: str, **options: Any) -> DTensor:
    local, dtype, wide = shard.local, whole.dtype, _accumulator_of(whole.dtype)
    if not shard.is_split:
        return shard.result(ops.reduce(local, op, shard.dims, True, dtype=dtype, **options), whole)

    if _accumulator_of(local.dtype) != wide or torch.promote_types(local.dtype, dtype) != dtype:
        local = local.to(dtype)
    merge = "sum" if op == "mean" else op
    total = ops.reduce(local, merge, shard.dims, True, dtype=wide, **options)
    stays_partial = merge == "sum" and dtype == wide  # A narrower type would round on each rank.
    if not stays_partial:
        total = ops.reduce(shard.gather(total), merge, shard.dims, True, dtype=wide)
    if op == "mean":
        total = total / math.prod(shard.shape[dim] for dim in shard.dims)
    return shard.result(total.to(dtype), whole, Partial() if stays_partial else None)


def _reduce(
    op: str,
    call: Call,
    x: DTensor,
    dim: Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    **options: Any,
) -> DTensor:
    """`keepdim` and `dtype` show in `call.result`."""
    return _values(_Shard(x, dim), call.result, op, **options)


def _reduce_by_name(call: Call, x: DTensor, op: str, *args: Any, **options: Any) -> DTensor:
    return _reduce(op, call, x, *args, **options)


def _accumulate(call: Call, out: DTensor, x: DTensor, op: str = "sum", **options: Any) -> None:
    stacked: Any = x.unsqueeze(0)  # so that there is a dim to reduce
    leading = stacked.dim() - out.dim()
    dims = [*range(leading), *(leading + dim for dim, size in enumerate(out.shape) if size == 1)]
    whole = meta(out.shape, _accumulator_of(out.dtype))
    total = _values(_Shard(stacked, dims), whole, op, **options)
    to_local(out, out.placements).add_(to_local(total, out.placements))


def _values_and_indices(
    name: str, call: Call, x: DTensor, dim: int, keepdim: bool = False
) -> tuple[DTensor, DTensor]:
    shard = _Shard(x, [dim])
    values, indices = _extremes_along(name, shard, dim)
    return shard.result(values, call.result[0]), shard.result(indices, call.result[1])


def _extremes_along(name: str, shard: _Shard, dim: int) -> tuple[Tensor, Tensor]:
    extremes = getattr(ops, name).dim
    values, indices = extremes(shard.local, dim, True)
    if shard.is_split:  # The first of tied ranks wins, and it has the lowest indices.
        values, ranks = extremes(shard.gather(values), dim, True)
        indices = shard.gather(indices + shard.start(shard.dims[0])).gather(dim, ranks)
    return values, indices


def _flat_index(name: str, shard: _Shard) -> Tensor:
    values, rest = _extremes_of_flattened(name, shard.local)
    index, stride = torch.zeros_like(rest), 1
    for dim in reversed(shard.dims):
        length = shard.local.shape[dim]
        index = index + (rest % length + shard.start(dim)) * stride
        rest, stride = rest // length, stride * shard.shape[dim]
    # Shards interleave in the flattening, so ties go by the index and not by the rank.
    indices, order = shard.gather(index).flatten().sort()
    winner = getattr(ops, f"arg{name}")(shard.gather(values).flatten()[order], 0, True)
    return indices[winner].view_as(index)


def _extremes_of_flattened(name: str, local: Tensor) -> tuple[Tensor, Tensor]:
    values, index = getattr(ops, name).dim(local.flatten(), 0)
    return values.view([1] * local.dim()), index.view([1] * local.dim())


def _indices(
    name: str, call: Call, x: DTensor, dim: int | None = None, keepdim: bool = False
) -> DTensor:
    shard = _Shard(x, None if dim is None else [dim])
    if not shard.is_split:
        indices = call.operator(shard.local, dim, True)
    else:
        indices = _flat_index(name, shard) if dim is None else _extremes_along(name, shard, dim)[1]
    return shard.result(indices, call.result)


def _prod_of_others(call: Call, x: DTensor, dim: Sequence[int]) -> DTensor:
    shard = _Shard(x, dim)
    others = call.operator(shard.local, dim)
    if shard.is_split:
        products = shard.gather(ops.prod(shard.local, dim, True))
        whole = meta(products.shape, products.dtype)
        by_rank = from_local(call.operator(products, dim), call.mesh, call.replicated, whole)
        own = [p if sharded_dim(p) in shard.dims else Replicate() for p in shard.placements]
        others = others * to_local(by_rank, own)
    return from_local(others, call.mesh, shard.placements, call.result)


def register() -> None:
    for name in ("sum", "mean", "prod", "amax", "amin", "logsumexp"):
        register_rule(getattr(ops, name).default, partial(_reduce, name))
    for name in ("max", "min"):
        register_rule(getattr(ops, name).default, partial(_reduce, f"a{name}"))
        register_rule(getattr(ops, name).dim, partial(_values_and_indices, name))
        register_rule(getattr(ops, f"arg{name}").default, partial(_indices, name))
    register_rule(ops.reduce.default, _reduce_by_name)
    register_rule(ops.reduce_accumulate_.default, _accumulate)
    register_rule(ops._prod_of_others.default, _prod_of_others)
