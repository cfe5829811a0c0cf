"""Seeded inputs for a workload, made on the device that will use them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.families.embedding.workloads import Workload
from benchmarks.rotation import input_set_count

PADDED_SEQUENCE_LENGTH = 512


@dataclass(frozen=True)
class Batch:
    """One input set."""

    workload: Workload
    ids: Tensor
    grad: Tensor
    table: Tensor


def make_batch(workload: Workload, device: torch.device, seed: int = 0) -> Batch:
    generator = torch.Generator(device).manual_seed(seed)

    def normal(rows: int) -> Tensor:
        shape = (rows, workload.dim)
        return torch.randn(shape, dtype=workload.dtype, device=device, generator=generator)

    ids = draw_ids(workload, generator)
    return Batch(workload, ids, grad=normal(workload.ids), table=normal(workload.rows))


def make_batches(
    workload: Workload, device: torch.device, bytes_moved: Callable[[Batch], int]
) -> list[Batch]:
    """Enough batches to defeat the cache, for an operator that moves `bytes_moved(batch)`."""
    first = make_batch(workload, device)
    count = input_set_count(bytes_moved(first), device)
    return [first, *(make_batch(workload, device, seed) for seed in range(1, count))]


def draw_ids(workload: Workload, generator: torch.Generator) -> Tensor:
    """The workload's int64 ids, on the generator's device."""
    rows, count, device = workload.rows, workload.ids, generator.device
    match workload.draw:
        case "zipf":
            return _zipf(rows, count, generator)
        case "half-padding":
            position = torch.arange(count, device=device) % PADDED_SEQUENCE_LENGTH
            is_padding = position >= PADDED_SEQUENCE_LENGTH // 2
            return _zipf(rows, count, generator).masked_fill_(is_padding, 0)
        case "cyclic":
            return torch.arange(count, device=device) % rows
        case "uniform":
            return torch.randint(rows, (count,), device=device, generator=generator)
        case "constant":
            return torch.full((count,), rows // 2, device=device)


def _zipf(rows: int, count: int, generator: torch.Generator) -> Tensor:
    """Rank r has weight 1/r, and the ranks are shuffled over the rows."""
    device = generator.device
    # In float64: among millions of rows, a float32 running sum would lose the rare ones.
    cumulative = (
        torch.arange(1, rows + 1, dtype=torch.float64, device=device).reciprocal().cumsum(0)
    )
    points = torch.rand(count, dtype=torch.float64, device=device, generator=generator)
    ranks = torch.searchsorted(cumulative, points * cumulative[-1]).clamp_(max=rows - 1)
    return torch.randperm(rows, device=device, generator=generator)[ranks]
