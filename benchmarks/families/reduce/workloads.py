"""The reduction shapes, taken from language and vision models, and the sweeps between them."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

# "max" is `max(dim)`, which also returns indices.
Op = Literal["sum", "amax", "max"]


@dataclass(frozen=True)
class Workload:
    name: str
    op: Op
    shape: tuple[int, ...]
    dims: tuple[int, ...]
    dtype: torch.dtype
    # Elements of `shape` that a view drops from the end of the last dim.
    trim_last: int = 0
    # Whether the first dim is the fastest in memory.
    transposed: bool = False

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.shape[-1] - self.trim_last)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(size for dim, size in enumerate(self.input_shape) if dim not in self.dims)

    @property
    def input_bytes(self) -> int:
        return math.prod(self.input_shape) * self.dtype.itemsize

    @property
    def floor_bytes(self) -> int:
        """Reads the input; writes the values and any indices."""
        index_bytes = torch.int64.itemsize if self.op == "max" else 0
        return self.input_bytes + math.prod(self.output_shape) * (self.dtype.itemsize + index_bytes)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("all-fp32", "sum", (268_435_456,), (0,), torch.float32),
        Workload("all-bf16-mid", "sum", (8_388_608,), (0,), torch.bfloat16),
        Workload("all-small", "sum", (2048,), (0,), torch.float32),
        Workload("all-strided", "sum", (16_384, 4096), (0, 1), torch.bfloat16, trim_last=1),
        Workload("rows", "sum", (32_768, 4096), (1,), torch.bfloat16),
        Workload("rows-of-3", "sum", (16_777_216, 3), (1,), torch.float32),
        Workload("rows-of-32", "sum", (4_194_304, 32), (1,), torch.bfloat16),
        Workload("rows-of-100", "sum", (1_048_576, 100), (1,), torch.float16),
        Workload("few-long-rows", "sum", (8, 8_388_608), (1,), torch.bfloat16),
        Workload("bias-grad", "sum", (32_768, 4096), (0,), torch.bfloat16),
        Workload("bias-grad-mid", "sum", (8192, 768), (0,), torch.bfloat16),
        Workload("columns-of-3", "sum", (16_777_216, 3), (0,), torch.float32),
        Workload("moe-combine", "sum", (8192, 8, 2048), (1,), torch.bfloat16),
        Workload("nchw-channels", "sum", (256, 256, 28, 28), (0, 2, 3), torch.bfloat16),
        Workload("nchw-7x7", "sum", (512, 2048, 7, 7), (0, 2, 3), torch.bfloat16),
        Workload("global-pool", "sum", (512, 2048, 7, 7), (2, 3), torch.bfloat16),
        Workload("amax-all", "amax", (16_384, 8192), (0, 1), torch.bfloat16),
        Workload("amax-blocks-128", "amax", (1_048_576, 128), (1,), torch.bfloat16),
        Workload("amax-tiles", "amax", (128, 128, 64, 128), (1, 3), torch.bfloat16),
        Workload("max-logits", "max", (1024, 128_256), (1,), torch.bfloat16),
        Workload("max-decode", "max", (4, 151_936), (1,), torch.float32),
        Workload("max-pointnet", "max", (64, 2048, 1024), (1,), torch.float16),
        Workload("max-classes", "max", (16, 21, 512, 512), (1,), torch.float32),
    )
}

SMALL_CALLS = (
    WORKLOADS["all-small"],
    Workload("rows-small", "sum", (16, 128), (1,), torch.float32),
)

TRANSPOSED = (
    Workload("amax-all", "amax", (4096, 8192), (0, 1), torch.float32, transposed=True),
    Workload("amax-dim-0", "amax", (4096, 8192), (0,), torch.float32, transposed=True),
    Workload("amax-dim-1", "amax", (4096, 8192), (1,), torch.float32, transposed=True),
)

# Sums whose fixed order runs against the grain of memory.
AWKWARD = (
    Workload("transposed-4096", "sum", (8192, 4096), (0, 1), torch.bfloat16, transposed=True),
    Workload("transposed-4095", "sum", (8192, 4095), (0, 1), torch.bfloat16, transposed=True),
    Workload("trimmed-rows-of-20", "sum", (1_048_576, 32), (0, 1), torch.bfloat16, trim_last=12),
)

SWEEP_ELEMENTS = 2**26
_POWERS_OF_TWO = tuple(2**exponent for exponent in range(21))
_NEIGHBOURS = (3, 5, 7, 9, 17, 31, 33, 63, 65, 129, 255, 513, 1025, 4095, 16_385, 65_537, 262_143)
_IN_BETWEEN = (12, 24, 49, 100, 197, 768, 3000, 50_257, 1_000_003)
SWEEP_LENGTHS = tuple(sorted(_POWERS_OF_TWO + _NEIGHBOURS + _IN_BETWEEN))


def rows_of(length: int) -> Workload:
    """Sums over the last dim of a matrix with about `SWEEP_ELEMENTS` elements."""
    return Workload(str(length), "sum", (SWEEP_ELEMENTS // length, length), (1,), torch.bfloat16)


def columns_of(length: int) -> Workload:
    """Sums over the first dim. Most lengths that are no power of two also misalign the rows."""
    return Workload(str(length), "sum", (length, SWEEP_ELEMENTS // length), (0,), torch.bfloat16)
