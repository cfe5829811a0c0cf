"""The aggregates suites and their targets."""

from benchmarks.families.aggregates import trials
from benchmarks.families.aggregates.trials import FOREACH, SHARE_OF_FLOOR
from benchmarks.families.aggregates.workloads import PARAMETERS, WORKLOADS
from benchmarks.suite import BOUND, EAGER, Metric, Scope, Suite, Target, cases_of

SUITES = (
    Suite(
        name="aggregates-wall",
        title="multi_dot, multi_axpy_ and multi_mm",
        metric=Metric.WALL_TIME,
        cases=cases_of(trials.against_peers, WORKLOADS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER, FOREACH), 6.0),
            Target(Scope.EVERY_CASE, (EAGER, FOREACH)),
        ),
        charted=True,
    ),
    Suite(
        name="aggregates-device",
        title=f"multi_dot, multi_axpy_ and multi_mm, bound at {SHARE_OF_FLOOR:.0%} of the floor",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.against_floor, WORKLOADS),
        targets=tuple(
            Target(Scope.EVERY_CASE, (BOUND,), only_at=workload.name) for workload in PARAMETERS
        ),
    ),
)
