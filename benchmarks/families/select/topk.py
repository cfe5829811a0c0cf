"""Top-k along the last dim, of random rows and of the rows that could trouble a selection."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import check_equal
from benchmarks.rotation import input_set_count, over
from benchmarks.suite import EAGER, OURS, Trial

MAX = "our max"
CHECKED_ROWS = 64


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    length: int
    k: int
    dtype: torch.dtype = torch.float32

    @property
    def floor_bytes(self) -> int:
        return self.rows * ((self.length + self.k) * self.dtype.itemsize + self.k * 8)


WORKLOADS = [
    Workload("router-8-of-64", 262_144, 64, 8, torch.bfloat16),
    Workload("router-8-of-256", 65_536, 256, 8),
    Workload("sample-50", 64, 128_256, 50),
    Workload("decode-50", 1, 151_936, 50),
    Workload("neighbours-20", 32_768, 1024, 20),
    Workload("retrieve-100", 256, 1_000_000, 100, torch.bfloat16),
    Workload("attend-2048", 512, 65_536, 2048),
    Workload("autoencoder-64", 8192, 32_768, 64, torch.bfloat16),
]


def _masked(keys: Tensor) -> Tensor:
    """About five keys of a row are left."""
    return keys.where(torch.rand(keys.shape, device=keys.device) < 5 / keys.size(-1), -torch.inf)


PATTERNS: dict[str, Callable[[Tensor], Tensor]] = {
    "rising": lambda keys: torch_ops.sort(keys, index_dtype=torch.int32).values,
    "falling": lambda keys: torch_ops.sort(keys, -1, True, index_dtype=torch.int32).values,
    "constant": torch.ones_like,
    "masked": _masked,
}


def _key_sets(workload: Workload, device: torch.device) -> list[Tensor]:
    torch.manual_seed(0)
    return [
        torch.randn(workload.rows, workload.length, dtype=workload.dtype, device=device)
        for _ in range(input_set_count(workload.floor_bytes, device))
    ]


def _check(keys: Tensor, k: int) -> None:
    step = max(len(keys) // CHECKED_ROWS, 1)
    expected = keys[::step].sort(descending=True, stable=True)
    for ours, theirs in zip(torch_ops.topk(keys, k), expected, strict=True):
        check_equal(ours[::step], theirs[:, :k])


def against_eager(workload: Workload, device: torch.device) -> Trial:
    sets, k = _key_sets(workload, device), workload.k
    contenders = {
        OURS: over(sets, lambda keys: torch_ops.topk(keys, k)),
        EAGER: over(sets, lambda keys: torch.topk(keys, k)),
        MAX: over(sets, lambda keys: torch_ops.max(keys, -1)),
    }
    return Trial(contenders, lambda: _check(sets[0], k), workload.floor_bytes)


def against_patterns(workload: Workload, device: torch.device) -> Trial:
    """Every contender is our top-k, on rows of its own kind."""
    random, k = _key_sets(workload, device), workload.k
    sets = {OURS: random} | {name: list(map(make, random)) for name, make in PATTERNS.items()}

    def check() -> None:
        for own in sets.values():
            _check(own[0], k)

    return Trial({n: over(s, lambda keys: torch_ops.topk(keys, k)) for n, s in sets.items()}, check)
