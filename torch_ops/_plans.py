"""Shows how calls would run on the GPU, without running them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch


@dataclass(frozen=True)
class Plan:
    """The choices that one of the CUDA engines makes for a call."""

    name: str
    strategy: str
    grid: tuple[int, ...]  # the blocks of each launch that the plan decides
    workspace_bytes: int  # without the scratch memory that CUB asks for on the GPU
    details: dict[str, int]


@dataclass(frozen=True)
class ReducePlan:
    """The choices that the CUDA engine makes for one reduction."""

    strategy: str
    stages: int  # kernel launches
    grid: tuple[int, ...]  # blocks in each stage
    splits: int  # first-stage blocks for each output
    workspace_bytes: int


class _Limits(NamedTuple):
    """What a plan may know about the GPU. The defaults are an H100's."""

    sm_count: int = 132
    shared_bytes_per_block: int = 227 << 10
    largest_cluster: int = 8


def plans(function: Callable[..., object], /, *args: object, **kwargs: object) -> list[Plan]:
    """The plans of the gpuops calls that `function(*args, **kwargs)` would make, in order.

    Each tensor among the arguments is replaced by a meta tensor, so nothing runs or changes.
    The plans are for the GPU of a CUDA argument, and otherwise for an H100.

    >>> ids = torch.zeros(100, dtype=torch.int64)
    >>> [plan] = torch_ops.plans(torch_ops.embedding_backward, torch.ones(100, 64), ids, 50_000)
    >>> plan.name, plan.strategy
    ('segments', 'rank_sort')
    """
    devices: list[torch.device] = []

    def on_meta(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(on_meta(item) for item in value)
        if not isinstance(value, torch.Tensor):
            return value
        devices.append(value.device)
        return _meta_like(value)

    args, kwargs = on_meta(args), {name: on_meta(value) for name, value in kwargs.items()}
    torch.ops.gpuops._start_plans(*_limits_of(devices))
    try:
        function(*args, **kwargs)
    finally:
        recorded = torch.ops.gpuops._finish_plans()
    return [Plan(name, strategy, tuple(grid), *rest) for name, strategy, grid, *rest in recorded]


def plan_reduce(
    x: torch.Tensor, dim: int | Sequence[int] | None, splits: int | None = None, op: str = "sum"
) -> ReducePlan:
    """The plan for `torch.ops.gpuops.reduce(x, op, dim, splits=splits)`, or for argmax or argmin.

    Only the shape, strides, dtype and alignment of `x` count, so it may be a CPU or a meta tensor.
    The plan is then for an H100.
    """
    strategy, grid, used_splits, workspace_bytes = torch.ops.gpuops._plan_reduce(
        x, op, dim, splits, _limits_of([x.device]).sm_count
    )
    return ReducePlan(strategy, len(grid), tuple(grid), used_splits, workspace_bytes)


def _limits_of(devices: Sequence[torch.device]) -> _Limits:
    for device in devices:
        if device.type == "cuda":
            gpu = torch.cuda.get_device_properties(device)
            cluster = _Limits().largest_cluster if gpu.major >= 9 else 1
            return _Limits(gpu.multi_processor_count, gpu.shared_memory_per_block_optin, cluster)
    return _Limits()


def _meta_like(tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the strides and the offset, which decide how wide a load can be."""
    elements = tensor.untyped_storage().nbytes() // tensor.element_size()
    storage = torch.empty(elements, dtype=tensor.dtype, device="meta")
    view = storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return view.detach().requires_grad_(tensor.requires_grad)
