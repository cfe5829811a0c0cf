"""Seeded keys for a workload, made on the device that will use them."""

import torch
from torch import Tensor

from benchmarks.families.sort.workloads import Workload
from benchmarks.rotation import input_set_count


def make_keys(workload: Workload, device: torch.device, seed: int = 0) -> Tensor:
    """Normal floats, or integers that use all their bits."""
    generator = torch.Generator(device).manual_seed(seed)
    keys = torch.empty(workload.shape, dtype=workload.dtype, device=device)
    if keys.is_floating_point():
        return keys.normal_(generator=generator)
    limits = torch.iinfo(workload.dtype)
    return keys.random_(limits.min, limits.max, generator=generator)


def make_key_sets(workload: Workload, device: torch.device) -> list[Tensor]:
    """Enough sets to defeat the cache, even for a sort that touches only the keys, twice."""
    count = input_set_count(2 * workload.key_bytes, device)
    return [make_keys(workload, device, seed) for seed in range(count)]
