"""Keeps the ranks' graphs apart in torch.compile's cache, since each holds its own `row_offset`.

Newer torch keys a mesh without the rank, so ranks with one device name and one cache folder would
load each other's graphs. Torch 2.11 has no such key, and tells the ranks apart.
"""

from torch.distributed.device_mesh import DeviceMesh

_KEY_METHOD = "_stable_hash"


def separate_ranks() -> None:
    if (key_of := getattr(DeviceMesh, _KEY_METHOD, None)) is not None:
        setattr(DeviceMesh, _KEY_METHOD, lambda mesh: f"{key_of(mesh)}{mesh.get_coordinate()}")
