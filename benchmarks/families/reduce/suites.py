"""The reduction suites and their targets."""

from collections.abc import Callable
from functools import partial

from benchmarks.families.reduce import rms_norm, trials
from benchmarks.families.reduce.trials import ATEN, OURS_ON_CONTIGUOUS
from benchmarks.families.reduce.workloads import (
    AWKWARD,
    SMALL_CALLS,
    SWEEP_LENGTHS,
    TRANSPOSED,
    WORKLOADS,
    Workload,
    columns_of,
    rows_of,
)
from benchmarks.suite import BOUND, COMPILE, EAGER, Metric, Scope, Suite, Target, cases_of


def _sweep(kind: str, workload_of: Callable[[int], Workload]) -> Suite:
    return Suite(
        name=f"reduce-sweep-{kind}",
        title=f"sums of {kind}, 2^26 bfloat16 elements",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.against_eager, map(workload_of, SWEEP_LENGTHS)),
        targets=(),
        charted=True,
        swept="reduced length",
    )


SUITES = (
    Suite(
        name="reduce-forward",
        title="reductions",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.forward, WORKLOADS.values()),
        precompiles=cases_of(trials.precompile_forward, WORKLOADS.values()),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 1.8),
            Target(Scope.EVERY_CASE, (EAGER, COMPILE), 0.9, allowances={"all-small": 1.0}),
        ),
        charted=True,
    ),
    Suite(
        name="reduce-small-call",
        title="a small sum",
        metric=Metric.WALL_TIME,
        cases=cases_of(trials.small_call, SMALL_CALLS),
        targets=(
            Target(Scope.EVERY_CASE, (ATEN,), allowances={call.name: 1.0 for call in SMALL_CALLS}),
        ),
    ),
    Suite(
        name="reduce-workspace",
        title="reductions",
        metric=Metric.WORKSPACE,
        cases=cases_of(trials.workspace, WORKLOADS.values()),
        targets=(Target(Scope.EVERY_CASE, (BOUND,)),),
    ),
    Suite(
        name="reduce-transposed",
        title="amax of a transposed 4,096 x 8,192 against a contiguous one",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.transposed, TRANSPOSED),
        targets=(Target(Scope.EVERY_CASE, (OURS_ON_CONTIGUOUS,), 1 / 1.05),),
    ),
    Suite(
        name="reduce-awkward",
        title="whole sums of views that are not contiguous",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.against_eager, AWKWARD),
        targets=(),
    ),
    Suite(
        name="reduce-rms-norm",
        title="RMSNorm, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases={
            name: partial(trials.rms_norm_step, shape) for name, shape in rms_norm.SHAPES.items()
        },
        precompiles={
            name: partial(trials.precompile_rms_norm_step, shape)
            for name, shape in rms_norm.SHAPES.items()
        },
        targets=(),
    ),
    _sweep("rows", rows_of),
    _sweep("columns", columns_of),
)
