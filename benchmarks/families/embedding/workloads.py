"""The embedding shapes, taken from language, recommendation and graph models."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch

Draw = Literal["zipf", "half-padding", "cyclic", "uniform", "constant"]

# Keeps ATen's CPU backward, which dispatches once for each id, to tens of milliseconds.
CPU_MAX_IDS = 2**15
CPU_MAX_ELEMENTS = 2**23
# A table this small is the point of its workload, so scaling down leaves it alone.
SMALL_TABLE_ROWS = 512


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    dim: int
    ids: int
    dtype: torch.dtype
    draw: Draw
    padding_idx: int | None = None

    @property
    def row_bytes(self) -> int:
        return self.dim * self.dtype.itemsize


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("gpt2-bf16", 50_257, 768, 65_536, torch.bfloat16, "zipf"),
        Workload("gpt2-fp32", 50_257, 768, 65_536, torch.float32, "zipf"),
        Workload("gpt2-small-batch", 50_257, 768, 2_048, torch.bfloat16, "zipf"),
        Workload("llama3-8b", 128_256, 4096, 8_192, torch.bfloat16, "zipf"),
        Workload("llama3-8b-long", 128_256, 4096, 131_072, torch.bfloat16, "zipf"),
        Workload("bert-word-padded", 30_522, 768, 32_768, torch.float32, "half-padding", 0),
        Workload("bert-position", 512, 768, 32_768, torch.float32, "cyclic"),
        Workload("bert-token-type", 2, 768, 32_768, torch.float32, "uniform"),
        Workload("byte-level", 256, 1024, 262_144, torch.bfloat16, "zipf"),
        Workload("t5-position-bias", 32, 12, 262_144, torch.float32, "zipf"),
        Workload("recsys-narrow", 1_000_000, 16, 4_194_304, torch.float32, "zipf"),
        Workload("recsys-mid", 100_000, 128, 1_048_576, torch.float32, "zipf"),
        Workload("recsys-large", 10_000_000, 64, 1_048_576, torch.float32, "zipf"),
        Workload("graph-uniform", 169_343, 256, 1_166_243, torch.float32, "uniform"),
        Workload("odd-width", 400_000, 50, 524_288, torch.float16, "zipf"),
        Workload("one-hot-row", 1_000, 256, 1_048_576, torch.bfloat16, "constant"),
    )
}


def scaled_for_cpu(workload: Workload, dtype: torch.dtype) -> Workload:
    """The same width, draw and ids a row, at a size that a CPU runs quickly."""
    elements = max(workload.rows, workload.ids) * workload.dim
    divisor = math.ceil(max(elements / CPU_MAX_ELEMENTS, workload.ids / CPU_MAX_IDS))
    return replace(
        workload,
        name=f"{workload.name}/{str(dtype).removeprefix('torch.')}",
        rows=max(workload.rows // divisor, min(workload.rows, SMALL_TABLE_ROWS)),
        ids=workload.ids // divisor,
        dtype=dtype,
    )
