"""Our reductions and PyTorch's, each as a function of one input."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.families.reduce.workloads import Workload

# Returns a tensor, or values and indices.
Reduction = Callable[[Tensor], Any]


def ours(workload: Workload) -> Reduction:
    return _bind(torch.ops.gpuops, workload)


def eager(workload: Workload) -> Reduction:
    return _bind(torch, workload)


def aten(workload: Workload) -> Reduction:
    """PyTorch's operator behind the same Python binding as ours."""
    return _bind(torch.ops.aten, workload)


def _bind(namespace: object, workload: Workload) -> Reduction:
    operator = getattr(namespace, workload.op)
    dim = workload.dims[0] if workload.op == "max" else list(workload.dims)
    return lambda x: operator(x, dim)
