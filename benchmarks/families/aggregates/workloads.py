"""The aggregates' batches, the shapes of their items and the bytes that each batch must move."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    op: Literal["dot", "axpy", "mm"]
    count: int
    # The least and the greatest of an item's length or, for a product, of its m, k and n.
    ranges: tuple[tuple[int, int], ...]
    dtype: torch.dtype = torch.float32

    @cached_property
    def sizes(self) -> list[Shape]:
        """For each item, a log-uniform draw from each range."""
        uniform = random.Random(0).uniform
        logs = [(math.log(least), math.log(greatest)) for least, greatest in self.ranges]
        return [tuple(round(math.exp(uniform(*ends))) for ends in logs) for _ in range(self.count)]

    @property
    def operand_shapes(self) -> tuple[list[Shape], list[Shape]]:
        if self.op == "mm":
            return [(m, k) for m, k, _ in self.sizes], [(k, n) for _, k, n in self.sizes]
        return self.sizes, self.sizes

    @property
    def floor_bytes(self) -> int:
        """Reads both operands of each item, and writes its result."""
        match self.op:
            case "dot":
                elements = sum(2 * length + 1 for (length,) in self.sizes)
            case "axpy":
                elements = sum(3 * length for (length,) in self.sizes)
            case "mm":
                elements = sum(m * k + k * n + m * n for m, k, n in self.sizes)
        return elements * self.dtype.itemsize


# Large enough that the GPU's memory is the cost, and not the host.
PARAMETERS = (
    Workload("dot-parameters", "dot", 300, ((768, 4_194_304),)),
    Workload("axpy-parameters", "axpy", 300, ((768, 4_194_304),)),
)

WORKLOADS = (
    *PARAMETERS,
    Workload("dot-small", "dot", 2000, ((16, 4096),)),
    Workload("axpy-small", "axpy", 2000, ((16, 4096),)),
    Workload("mm-tiny", "mm", 1000, ((4, 64), (4, 64), (4, 64))),
    Workload("mm-adapters", "mm", 256, ((1, 128), (1024, 1024), (8, 64)), torch.bfloat16),
    Workload("mm-blocks", "mm", 200, ((48, 256), (48, 256), (48, 256))),
)
