"""Shows how a reduction would run on the GPU, without running it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

_H100_SM_COUNT = 132


@dataclass(frozen=True)
class ReducePlan:
    """The choices that the CUDA engine makes for one call."""

    strategy: str
    stages: int  # kernel launches
    grid: tuple[int, ...]  # blocks in each stage
    splits: int  # first-stage blocks for each output
    workspace_bytes: int


def plan_reduce(
    x: torch.Tensor, dim: int | Sequence[int] | None, splits: int | None = None, op: str = "sum"
) -> ReducePlan:
    """The plan for `torch.ops.gpuops.reduce(x, op, dim, splits=splits)`, or for argmax or argmin.

    Only the shape, strides, dtype and alignment of `x` count, so it may be a CPU or a meta tensor.
    The plan is then for an H100.
    """
    sm_count = _H100_SM_COUNT
    if x.is_cuda:
        sm_count = torch.cuda.get_device_properties(x.device).multi_processor_count
    strategy, grid, used_splits, workspace_bytes = torch.ops.gpuops._plan_reduce(
        x, op, dim, splits, sm_count
    )
    return ReducePlan(strategy, len(grid), tuple(grid), used_splits, workspace_bytes)
