"""Checks every element of every item's result against float64."""

import torch
from torch import Tensor

from benchmarks.checks import WrongResultError, check_close, sum_tolerance
from benchmarks.families.aggregates.contenders import Aggregate
from benchmarks.families.aggregates.inputs import ALPHA, Batch
from benchmarks.families.aggregates.workloads import Workload


def check_aggregate(workload: Workload, aggregate: Aggregate, batch: Batch) -> None:
    """Leaves `batch` as it was."""
    results = aggregate(batch.clone())
    if len(results) != workload.count:
        raise WrongResultError(f"got {len(results)} results for {workload.count} items")
    for position, (actual, x, y) in enumerate(zip(results, batch.xs, batch.ys, strict=True)):
        exact, magnitude = _exact_and_magnitude(workload, x.double(), y.double())
        tolerance = sum_tolerance(exact, magnitude, workload.dtype)
        try:
            check_close(actual, exact, workload.dtype, tolerance)
        except WrongResultError as error:
            raise WrongResultError(f"item {position}: {error}") from None


def _exact_and_magnitude(workload: Workload, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if workload.op == "axpy":
        return y.add(x, alpha=ALPHA), y.abs().add_(x.abs(), alpha=abs(ALPHA))
    return torch.matmul(x, y), torch.matmul(x.abs(), y.abs())
