"""What the rules share, and all that they use of DTensor's internals. They run below autograd."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Placement, Replicate, Shard
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._redistribute import redistribute_local_tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

Placements = Sequence[Placement]


class Call(NamedTuple):
    """A rule's first argument. The operator's own follow, with every tensor a DTensor."""

    operator: OpOverload
    mesh: DeviceMesh
    result: Any  # meta tensors of the whole result's shape and dtype

    @property
    def replicated(self) -> Placements:
        return [Replicate()] * self.mesh.ndim


def register_rule(operator: OpOverload, rule: Callable[..., Any]) -> None:
    def handler(op_call: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        mesh = next(x.device_mesh for x in (*args, *kwargs.values()) if isinstance(x, DTensor))
        args, kwargs = tree_map_only(Tensor, lambda x: _on_mesh(operator, x, mesh), (args, kwargs))
        # Every rank refuses bad arguments alike, before any of them waits in a collective.
        with _disable_current_modes():
            metas, options = tree_map_only(Tensor, lambda x: meta(x.shape, x.dtype), (args, kwargs))
            call = Call(operator, mesh, operator(*metas, **options))
        if mesh.get_coordinate() is None:
            return tree_map_only(Tensor, lambda whole: _absent(call, whole), call.result)
        return rule(call, *args, **kwargs)

    DTensor._op_dispatcher._custom_op_handlers[operator] = handler


def _on_mesh(operator: OpOverload, tensor: Tensor, mesh: DeviceMesh) -> DTensor:
    if isinstance(tensor, DTensor):
        if tensor.device_mesh != mesh:
            raise RuntimeError(
                f"{operator.name()}: all DTensors must be on one mesh, but are on {mesh} and "
                f"{tensor.device_mesh}"
            )
        return tensor
    if tensor.dim() > 0 and not DTensor._op_dispatcher._allow_implicit_replication:
        raise RuntimeError(
            f"{operator.name()}: all tensors must be DTensors if one is, but that of shape "
            f"{list(tensor.shape)} is not. Wrap it with DTensor.from_local or distribute_tensor."
        )
    return from_local(tensor, mesh, [Replicate()] * mesh.ndim, tensor)


def _absent(call: Call, whole: Tensor) -> DTensor:
    """A result on a rank that is not in the mesh."""
    shape = [0] if whole.dim() else []
    local = torch.zeros(shape, dtype=whole.dtype, device=call.mesh.device_type)
    return from_local(local, call.mesh, call.replicated, whole)


def meta(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    with _disable_current_modes():  # so that it is in no traced graph
        return torch.empty(shape, dtype=dtype, device="meta")


def _spec(mesh: DeviceMesh, placements: Placements, whole: Tensor) -> DTensorSpec:
    layout = TensorMeta(whole.shape, whole.stride(), whole.dtype)
    return DTensorSpec(mesh, tuple(placements), tensor_meta=layout)


def from_local(local: Tensor, mesh: DeviceMesh, placements: Placements, whole: Tensor) -> DTensor:
    return DTensor(local, _spec(mesh, placements, whole), requires_grad=False)


def to_local(tensor: DTensor, placements: Placements) -> Tensor:
    """This rank's part of `tensor` under `placements`, with whatever communication that takes."""
    if tuple(placements) == tensor.placements:
        return tensor._local_tensor
    mesh = tensor.device_mesh
    moves = list(zip(tensor.placements, placements, strict=True))
    via = [Replicate() if new.is_partial() and new != old else old for old, new in moves]
    if tuple(via) != tensor.placements:  # DTensor makes a Partial only from a Replicate.
        tensor = from_local(to_local(tensor, via), mesh, via, tensor)
    target = _spec(mesh, placements, tensor)
    return redistribute_local_tensor(tensor._local_tensor, tensor._spec, target)


def to_local_or_none(tensor: DTensor | None, placements: Placements) -> Tensor | None:
    return None if tensor is None else to_local(tensor, placements)


@contextmanager
def updating(tensor: DTensor, placements: Placements) -> Iterator[Tensor]:
    """`to_local` for writing. If that makes a copy, it is moved back afterwards."""
    local = to_local(tensor, placements)
    yield local
    if local is not tensor._local_tensor:
        updated = from_local(local, tensor.device_mesh, placements, tensor)
        tensor._local_tensor.copy_(to_local(updated, tensor.placements))


def sharded_dim(placement: Placement | None) -> int | None:
    """None also for a strided shard, which is not one range."""
    return placement.dim if type(placement) is Shard else None


def local_range(mesh: DeviceMesh, placements: Placements, dim: int, size: int) -> tuple[int, int]:
    """The start and length of this rank's part of `dim`, which each mesh dim chunks in turn."""
    start = 0
    for mesh_dim, placement in enumerate(placements):
        if sharded_dim(placement) == dim:
            chunk = (size + mesh.size(mesh_dim) - 1) // mesh.size(mesh_dim)
            skipped = min(size, chunk * mesh.get_local_rank(mesh_dim))
            start, size = start + skipped, min(chunk, size - skipped)
    return start, size
