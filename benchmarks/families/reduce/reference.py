"""Checks our result: sums against float64, and extrema and their indices exactly."""

import torch
from torch import Tensor

from benchmarks.checks import check_close, check_equal, poison_next_allocation, sum_tolerance
from benchmarks.families.reduce import contenders
from benchmarks.families.reduce.workloads import Workload


def check_reduction(workload: Workload, x: Tensor) -> None:
    poison_next_allocation(workload.output_shape, x.dtype, x.device)
    result = contenders.ours(workload)(x)
    match workload.op:
        case "sum":
            check_sum(result, x, workload.dims)
        case "amax":
            check_equal(result, x.amax(workload.dims))
        case "max":
            for actual, expected in zip(result, x.max(workload.dims[0]), strict=True):
                check_equal(actual, expected)


def check_sum(actual: Tensor, x: Tensor, dims: tuple[int, ...]) -> None:
    exact = x.sum(dims, dtype=torch.float64)
    magnitude = x.abs().sum(dims, dtype=torch.float64)
    check_close(actual, exact, x.dtype, sum_tolerance(exact, magnitude, x.dtype))
