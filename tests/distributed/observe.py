"""Making DTensors, and seeing what a rank does with them."""

import functools

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.utils._python_dispatch import TorchDispatchMode

_COLLECTIVES = ("all_gather", "all_reduce", "reduce_scatter", "all_to_all", "alltoall")


@functools.cache
def mesh_of(device, ndim=1):
    ranks = dist.get_world_size()
    inner = min(ranks, 2)
    return init_device_mesh(device, (ranks,) if ndim == 1 else (ranks // inner, inner))


def spread(tensor, *placements):
    """A copy of `tensor`, which every rank has, as a DTensor."""
    mesh = mesh_of(tensor.device.type, len(placements))
    copy = distribute_tensor(tensor.detach().clone(), mesh, placements, src_data_rank=None)
    return copy.requires_grad_(tensor.requires_grad)


def assert_whole(actual, expected, *placements):
    if placements:
        assert actual.placements == placements, actual.placements
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    torch.testing.assert_close(actual.full_tensor(), expected, equal_nan=True)


class Calls(TorchDispatchMode):
    """Records the calls on local tensors."""

    def __init__(self):
        super().__init__()
        self.ours = []
        self.collectives = []  # with the number of elements that this rank sent
        self.shapes = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        result = func(*args, **(kwargs or {}))
        if func.namespace == "gpuops":
            self.ours.append(func.overloadpacket.__name__)
        elif func.namespace in ("_c10d_functional", "_dtensor"):
            self.collectives += [(c, args[0].numel()) for c in _COLLECTIVES if c in func.name()]
        if type(result) is torch.Tensor and not result.is_meta:
            self.shapes.add(tuple(result.shape))
        return result

    def assert_collectives(self, *expected):
        if dist.get_world_size() > 1:  # DTensor skips those of a lone rank
            assert sorted(self.collectives) == sorted(expected), self.collectives
