"""Seeded inputs for a workload, made on the device that will use them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.families.broadcast.workloads import Workload
from benchmarks.rotation import input_set_count


@dataclass(frozen=True)
class Batch:
    """One input set."""

    lhs: Tensor
    rhs: Tensor
    grad: Tensor


def make_batch(workload: Workload, device: torch.device, seed: int = 0) -> Batch:
    generator = torch.Generator(device).manual_seed(seed)
    lhs, rhs, grad = (
        torch.randn(shape, dtype=workload.dtype, device=device, generator=generator)
        for shape in (workload.lhs, workload.rhs, workload.output_shape)
    )
    if workload.op == "div":
        rhs.abs_().add_(0.5)  # Keeps the divisors away from zero.
    return Batch(lhs, rhs, grad)


def make_batches(workload: Workload, device: torch.device) -> list[Batch]:
    """Enough batches to defeat the cache."""
    count = input_set_count(workload.floor_bytes, device)
    return [make_batch(workload, device, seed) for seed in range(count)]
