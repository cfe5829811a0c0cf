"""Our sorts and PyTorch's, each as a function of the keys."""

from collections.abc import Callable

import torch
from torch import Tensor

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.families.sort.workloads import Workload

# Returns the sorted keys and their int64 indices.
Sort = Callable[[Tensor], tuple[Tensor, Tensor]]


def ours(workload: Workload) -> Sort:
    dim = workload.dim
    return lambda keys: torch.ops.gpuops.sort(keys, dim)


def eager(workload: Workload, *, stable: bool = True) -> Sort:
    dim = workload.dim
    return lambda keys: torch.sort(keys, dim=dim, stable=stable)


def ours_in_place(workload: Workload, keys: Tensor) -> Tensor:
    torch.ops.gpuops.sort_(keys, workload.dim)
    return keys


def ours_by_key_in_place(workload: Workload, keys: Tensor, values: Tensor) -> None:
    torch.ops.gpuops.sort_by_key_(keys, values, workload.dim)


def refill(keys: Tensor, unsorted: Tensor) -> Tensor:
    # Not `copy_`: captured, it becomes a memcpy node, which is slower than a kernel.
    return torch.mul(unsorted, 1, out=keys)
