"""The broadcast shapes, taken from models, and the bytes that each must move and hold."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

Op = Literal["add", "mul", "div", "maximum", "abs_diff", "squared_diff"]


@dataclass(frozen=True)
class Workload:
    name: str
    op: Op
    lhs: tuple[int, ...]
    rhs: tuple[int, ...]
    dtype: torch.dtype
    # None for a plain broadcast.
    reduce: Literal["sum", "amax"] | None = None
    dims: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(torch.broadcast_shapes(self.lhs, self.rhs))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(size for dim, size in enumerate(self.shape) if dim not in self.dims)

    @property
    def is_distance(self) -> bool:
        return self.op in ("abs_diff", "squared_diff") and self.reduce == "sum"

    def bytes_of(self, *shapes: tuple[int, ...]) -> int:
        return sum(map(math.prod, shapes)) * self.dtype.itemsize

    @property
    def tensor_bytes(self) -> int:
        """The operands, the result and the gradients of all three."""
        return 2 * self.bytes_of(self.lhs, self.rhs, self.output_shape)

    @property
    def floor_bytes(self) -> int:
        """Each of those tensors moves once, and the backward reads the operands again."""
        if self.op == "add" and self.reduce is None:
            # This backward needs no operand, and a full-size one's gradient is the result's.
            full_size = [shape for shape in (self.lhs, self.rhs) if shape == self.shape]
            return self.tensor_bytes - self.bytes_of(*full_size)
        return self.tensor_bytes + self.bytes_of(self.lhs, self.rhs)


def distances(name: str, op: Op, points: int, width: int) -> Workload:
    return Workload(name, op, (points, 1, width), (1, points, width), torch.float32, "sum", (2,))


BROADCASTS = (
    Workload("scale-channels", "mul", (32_768, 4096), (4096,), torch.bfloat16),
    Workload("scale-rows", "div", (32_768, 4096), (32_768, 1), torch.bfloat16),
    Workload("squeeze-excite", "mul", (256, 256, 28, 28), (256, 256, 1, 1), torch.bfloat16),
    Workload("attention-bias", "add", (32, 16, 512, 512), (1, 16, 512, 512), torch.bfloat16),
    Workload("outer-product", "mul", (64, 1024, 1), (64, 1, 1024), torch.float32),
    Workload("gate-maximum", "maximum", (16_384, 4096), (4096,), torch.float32),
)

REDUCTIONS = (
    distances("pairwise-l1", "abs_diff", 2048, 128),
    distances("chamfer-3d", "squared_diff", 8192, 3),
    Workload(
        "max-plus", "add", (256, 128, 128, 1), (256, 1, 128, 128), torch.float32, "amax", (2,)
    ),
    Workload("row-dots", "mul", (65_536, 1, 128), (65_536, 16, 128), torch.bfloat16, "sum", (2,)),
)

WORKLOADS = (*BROADCASTS, *REDUCTIONS)

# Its broadcast shape is larger than any GPU's memory.
LARGE = distances("pairwise-l1-32768", "abs_diff", 32_768, 128)
