"""The sort shapes, the bytes that each must move and may hold, and the sweep between them."""

import math
from dataclasses import dataclass

import torch

# The promises on workspace: none for a slice of this size, and this much spare for longer ones.
MAX_SLICE_BYTES_WITHOUT_WORKSPACE = 32 * 1024
SPARE_BYTES = 16_000_000


@dataclass(frozen=True)
class Workload:
    name: str
    shape: tuple[int, ...]
    dim: int
    dtype: torch.dtype

    @property
    def keys(self) -> int:
        return math.prod(self.shape)

    @property
    def key_bytes(self) -> int:
        return self.keys * self.dtype.itemsize

    @property
    def floor_bytes(self) -> int:
        """Reads the keys; writes them and their int64 indices."""
        return 2 * self.key_bytes + self.keys * torch.int64.itemsize

    def workspace_bound(self, value_bytes: int = 0) -> int:
        """For long slices, the keys and values once more, two 32-bit index arrays and the spare."""
        if self.shape[self.dim] * self.dtype.itemsize <= MAX_SLICE_BYTES_WITHOUT_WORKSPACE:
            return 0
        return self.key_bytes + value_bytes + 2 * self.keys * torch.int32.itemsize + SPARE_BYTES


WORKLOADS = (
    Workload("rows-of-8", (4_194_304, 8), 1, torch.float32),
    Workload("rows-of-32", (1_048_576, 32), 1, torch.float32),
    Workload("router-64", (262_144, 64), 1, torch.bfloat16),
    Workload("rows-of-200", (131_072, 200), 1, torch.float32),
    Workload("rows-of-1024", (32_768, 1024), 1, torch.float32),
    Workload("rows-of-5000", (4096, 5000), 1, torch.float32),
    Workload("top-p-logits", (64, 128_256), 1, torch.float32),
    Workload("columns-of-64", (64, 262_144), 0, torch.float32),
    Workload("columns-of-1024", (1024, 16_384), 0, torch.float32),
    Workload("int64-rows-256", (65_536, 256), 1, torch.int64),
)

# The longest slices that may take no workspace, and each strategy that takes some.
WORKSPACE_EDGES = (
    Workload("32-kb-uint8", (256, 32_768), 1, torch.uint8),
    Workload("32-kb-bfloat16", (256, 16_384), 1, torch.bfloat16),
    Workload("32-kb-float32", (256, 8192), 1, torch.float32),
    Workload("32-kb-int64", (256, 4096), 1, torch.int64),
    Workload("32-kb-columns", (8192, 256), 0, torch.float32),
    Workload("long-columns", (131_072, 128), 0, torch.float32),
    Workload("one-slice", (16_777_216,), 0, torch.float32),
)

SWEEP_KEYS = 2**24
_POWERS_OF_TWO = tuple(2**exponent for exponent in range(1, 21))
_IN_BETWEEN = (12, 24, 50, 100, 200, 768, 3000, 6000, 12_000, 50_257)
SWEEP_LENGTHS = tuple(
    sorted({*_IN_BETWEEN, *(edge + over for edge in _POWERS_OF_TWO for over in (0, 1))})
)


def rows_of(length: int) -> Workload:
    """Sorts the rows of a matrix with about `SWEEP_KEYS` keys."""
    return Workload(str(length), (round(SWEEP_KEYS / length), length), 1, torch.float32)
