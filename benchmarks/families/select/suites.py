"""The selections' suites and their targets."""

from benchmarks.families.select import nearest, topk
from benchmarks.suite import BOUND, EAGER, Metric, Scope, Suite, Target, cases_of

SUITES = (
    Suite(
        name="select-topk",
        title="topk, with int64 indices",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(topk.against_eager, topk.WORKLOADS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 8.0),
            Target(Scope.EVERY_CASE, (EAGER,), 2.0),
        ),
        charted=True,
    ),
    Suite(
        name="select-patterns",
        title="our topk of random rows, and of others",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(topk.against_patterns, topk.WORKLOADS),
        targets=tuple(Target(Scope.NO_CASE_ABOVE, (name,), 2.0) for name in topk.PATTERNS),
    ),
    Suite(
        name="select-nearest",
        title="nearest",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(nearest.against_eager, nearest.WORKLOADS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 5.0),
            Target(Scope.EVERY_CASE, (EAGER,), 1.5),
            Target(Scope.EVERY_CASE, (BOUND,), only_at="chamfer"),
        ),
        charted=True,
    ),
    Suite(
        name="select-topk-workspace",
        title="topk",
        metric=Metric.WORKSPACE,
        cases=cases_of(topk.against_eager, topk.WORKLOADS),
        targets=(),
    ),
    Suite(
        name="select-nearest-workspace",
        title="nearest",
        metric=Metric.WORKSPACE,
        cases=cases_of(nearest.workspace, nearest.WORKLOADS),
        targets=(),
    ),
)
