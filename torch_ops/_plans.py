"""Shows how calls would run on the GPU, without running them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only


@dataclass(frozen=True)
class Plan:
    """How one step of a call would run on the GPU, as `plans` returns it.

    `name` is the family of kernels, and `strategy` is the one chosen from it. `grid` has the blocks
    of each launch that the plan decides. `workspace_bytes` is the temporary memory, without the
    scratch memory that CUB asks for. Strategies and `details` may change between releases.
    """

    name: str
    strategy: str
    grid: tuple[int, ...]
    workspace_bytes: int
    details: dict[str, int]


@dataclass(frozen=True)
class ReducePlan:
    """How a reduction would run on the GPU, as `plan_reduce` returns it.

    `strategy` names the first kernel, and `stages` counts the launches. `grid` has the blocks of
    each stage, and `splits` blocks of the first stage share each output.
    """

    strategy: str
    stages: int
    grid: tuple[int, ...]
    splits: int
    workspace_bytes: int


class _Limits(NamedTuple):
    """What a plan may know about the GPU. The defaults are an H100's."""

    sm_count: int = 132
    shared_bytes_per_block: int = 227 << 10


def plans(function: Callable[..., object], /, *args: object, **kwargs: object) -> list[Plan]:
    """The plans of the gpuops calls that `function(*args, **kwargs)` would make, in order.

    Every tensor that it uses is replaced by a meta tensor, so nothing runs or changes. The plans
    are for the current GPU, or for an H100 where there is none.

    >>> ids = torch.zeros(100, dtype=torch.int64)
    >>> [plan] = torch_ops.plans(torch_ops.embedding_backward, torch.ones(100, 64), ids, 50_000)
    >>> plan.name, plan.strategy
    ('segments', 'shared_rows')
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "meta")
    torch.ops.gpuops._start_plans(*_limits_of(device))
    try:
        with torch.compiler.set_stance("force_eager"), _OnMeta():
            function(*args, **kwargs)
    finally:
        recorded = torch.ops.gpuops._finish_plans()
    return [Plan(name, strategy, tuple(grid), *rest) for name, strategy, grid, *rest in recorded]


def plan_reduce(
    x: Tensor, dim: int | Sequence[int] | None, splits: int | None = None, op: str = "sum"
) -> ReducePlan:
    """The plan for `torch.ops.gpuops.reduce(x, op, dim, splits=splits)`, or for argmax or argmin.

    Only the shape, strides, dtype and alignment of `x` count, so it may be a CPU or a meta tensor.
    The plan is then for an H100.
    """
    strategy, grid, used_splits, workspace_bytes = torch.ops.gpuops._plan_reduce(
        x, op, dim, splits, _limits_of(x.device).sm_count
    )
    return ReducePlan(strategy, len(grid), tuple(grid), used_splits, workspace_bytes)


def _limits_of(device: torch.device) -> _Limits:
    if device.type != "cuda":
        return _Limits()
    gpu = torch.cuda.get_device_properties(device)
    shared_bytes = gpu.shared_memory_per_block_optin  # type: ignore[attr-defined]
    return _Limits(gpu.multi_processor_count, shared_bytes)


class _OnMeta(TorchFunctionMode):
    """Gives every call a meta twin of each real tensor, wherever the caller kept it."""

    def __init__(self) -> None:
        super().__init__()
        self._twins: dict[Tensor, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(Tensor, self._twin_of, (args, kwargs or {}))
        return func(*args, **kwargs)

    def _twin_of(self, tensor: Tensor) -> Tensor:
        if tensor.is_meta:
            return tensor
        if tensor not in self._twins:
            # The strides and the offset decide how wide a load can be.
            elements = tensor.untyped_storage().nbytes() // tensor.element_size()
            storage = torch.empty(elements, dtype=tensor.dtype, device="meta")
            twin = storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
            twin = twin.detach().requires_grad_(tensor.requires_grad)
            if tensor.is_leaf and tensor.grad is not None and not tensor.grad.is_sparse:
                twin.grad_dtype = tensor.grad_dtype
                twin.grad = self._twin_of(tensor.grad)
            self._twins[tensor] = twin
        return self._twins[tensor]
