"""Seeded inputs for a workload, made on the device that will use them."""

import torch
from torch import Tensor

from benchmarks.families.reduce.workloads import Workload
from benchmarks.rotation import input_set_count


def make_input(workload: Workload, device: torch.device, seed: int = 0) -> Tensor:
    generator = torch.Generator(device).manual_seed(seed)
    order = list(range(len(workload.shape)))[:: -1 if workload.transposed else 1]
    stored_shape = [workload.shape[dim] for dim in order]
    stored = torch.randn(stored_shape, dtype=workload.dtype, device=device, generator=generator)
    return stored.permute(order)[..., : workload.input_shape[-1]]


def make_inputs(workload: Workload, device: torch.device) -> list[Tensor]:
    """Enough inputs to defeat the cache."""
    count = input_set_count(workload.floor_bytes, device)
    return [make_input(workload, device, seed) for seed in range(count)]
