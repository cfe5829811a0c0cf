"""Nearest neighbours, against `cdist` followed by `topk` or `min`."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import check_close
from benchmarks.rotation import over
from benchmarks.suite import BOUND, EAGER, OURS, Trial

CHAMFER_US = 1000.0
CHECKED_QUERIES = 64


@dataclass(frozen=True)
class Workload:
    name: str
    clouds: int
    queries: int
    points: int
    width: int
    k: int
    metric: Literal["l1", "l2"] = "l2"

    def distances(self, x: Tensor, y: Tensor) -> Tensor:
        distances: Tensor = torch.cdist(x, y, int(self.metric[1]))
        return distances


WORKLOADS = [
    Workload("chamfer", 1, 32_768, 32_768, 3, 1),
    Workload("point-clouds", 32, 2048, 2048, 3, 20),
    Workload("features", 32, 1024, 1024, 64, 20),
    Workload("l1-search", 1, 2048, 16_384, 128, 10, "l1"),
]


def against_eager(workload: Workload, device: torch.device) -> Trial:
    torch.manual_seed(0)
    k, counts = workload.k, (workload.queries, workload.points)
    sets = [
        [torch.randn(workload.clouds, count, workload.width, device=device) for count in counts]
        for _ in range(2)
    ]

    def ours(clouds: list[Tensor]) -> torch_ops.DistancesAndIndices:
        return torch_ops.nearest(clouds[0], clouds[1], k, workload.metric)

    def eager(clouds: list[Tensor]) -> object:
        distances = workload.distances(*clouds)
        return distances.min(-1) if k == 1 else distances.topk(k, largest=False)

    def check() -> None:
        x, y = sets[0]
        distances, indices = (result[:, -CHECKED_QUERIES:] for result in ours(sets[0]))
        exact = workload.distances(x[:, -CHECKED_QUERIES:].double(), y.double())
        for expected in (exact.gather(-1, indices), exact.topk(k, largest=False).values):
            check_close(distances, expected, x.dtype, 1e-6 * expected)

    limits = {BOUND: CHAMFER_US} if workload.name == "chamfer" else {}
    return Trial({OURS: over(sets, ours), EAGER: over(sets, eager)}, check, limits=limits)


def workspace(workload: Workload, device: torch.device) -> Trial:
    return replace(against_eager(workload, device), limits={})
