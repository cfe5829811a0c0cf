"""The shapes of the tables' benchmarks, and their seeded bags."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# The cardinalities of Criteo Terabyte, cut at 4 million, and the bag sizes of MLPerf's DLRM-DCNv2.
CRITEO = (
    4_000_000, 39_060, 17_295, 7424, 20_265, 3, 7122, 1543, 63, 4_000_000, 3_067_956, 405_282, 10,
    2209, 11_938, 155, 4, 976, 14, 4_000_000, 4_000_000, 4_000_000, 590_152, 12_973, 108, 36,
)  # fmt: skip
MULTI_HOT = (3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1)


@dataclass(frozen=True)
class Workload:
    name: str
    rows: Sequence[int]
    width: int
    batch: int
    # For each table, the least and the most ids in a bag.
    bag_sizes: Sequence[tuple[int, int]]
    dtype: torch.dtype = torch.float32


_ONE = [(1, 1)] * len(CRITEO)
_MANY = [(size, size) for size in MULTI_HOT]
WORKLOADS = [
    Workload("criteo-8k", CRITEO, 128, 8192, _ONE),
    Workload("criteo-64k", CRITEO, 128, 65_536, _ONE),
    Workload("multi-hot-8k", CRITEO, 128, 8192, _MANY),
    Workload("multi-hot-64k-fp16", CRITEO, 128, 65_536, _MANY, torch.float16),
    Workload("200-tables", [100_000] * 200, 32, 4096, [(1, 20)] * 200),
    Workload("criteo-narrow", CRITEO, 16, 16_384, _ONE),
]


def draw_bags(workload: Workload, count: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """`count` batches of int32 ids and offsets. Ids follow Zipf's law, over shuffled rows."""
    generator = torch.Generator(device).manual_seed(0)
    ids, lengths = [], []
    for rows, (least, most) in zip(workload.rows, workload.bag_sizes, strict=True):
        shape = (count, workload.batch)
        lengths.append(torch.randint(least, most + 1, shape, device=device, generator=generator))
        sizes = lengths[-1].sum(1).tolist()
        cumulative = torch.arange(1, rows + 1, device=device).double().reciprocal().cumsum(0)
        points = torch.rand(sum(sizes), dtype=torch.float64, device=device, generator=generator)
        ranks = torch.searchsorted(cumulative[:-1], points * cumulative[-1])
        ids.append(torch.randperm(rows, device=device, generator=generator)[ranks].split(sizes))
    offsets = torch.nn.functional.pad(torch.cat(lengths, 1).cumsum(1), (1, 0))
    return [(torch.cat([own[i] for own in ids]).int(), offsets[i].int()) for i in range(count)]
