"""The shapes of the scatter benchmarks, and their seeded indices."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    ids: int
    width: int
    # The row of rank r is drawn with weight 1 / r^exponent.
    exponent: float
    dtype: torch.dtype = torch.float32
    reduce: str = "sum"
    is_sorted: bool = False
    heads: int | None = None

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize


_CITATIONS = (169_343, 2_332_486)
_WIDE = [
    Workload("citations", *_CITATIONS, 256, 0.7),
    Workload("citations-bf16", *_CITATIONS, 256, 0.7, torch.bfloat16),
    Workload("ratings", 144_242, 4_761_460, 64, 0.55),
]
SCATTERS = [
    *_WIDE,
    Workload("citations-max", *_CITATIONS, 256, 0.7, reduce="amax"),
    Workload("expert-outputs", 16_384, 131_072, 2048, 0, torch.bfloat16),
    Workload("atoms", 53_248, 114_688, 300, 0),
    Workload("graph-pooling", 2048, 53_248, 300, 0, reduce="mean", is_sorted=True),
    Workload("voxels", 40_000, 1_000_000, 16, 0.5, reduce="amax"),
    Workload("attention-heads", *_CITATIONS, 4, 0.7),
    Workload("degrees", *_CITATIONS, 1, 0.7),
]
GRAPHS = [
    *_WIDE,
    Workload("attention", *_CITATIONS, 256, 0.7, heads=4),
    Workload("molecules", 53_248, 114_688, 300, 0),
]


def draw_index(workload: Workload, generator: torch.Generator) -> Tensor:
    """The ranks are shuffled over the rows."""
    device = generator.device
    ranks = torch.arange(1, workload.rows + 1, dtype=torch.float64, device=device)
    cumulative = ranks.pow(-workload.exponent).cumsum(0)
    points = torch.rand(workload.ids, dtype=torch.float64, device=device, generator=generator)
    drawn = torch.searchsorted(cumulative, points * cumulative[-1]).clamp_(max=workload.rows - 1)
    index = torch.randperm(workload.rows, device=device, generator=generator)[drawn]
    return index.sort().values if workload.is_sorted else index


def draw_normal(workload: Workload, generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, dtype=workload.dtype, device=generator.device, generator=generator)
