"""The sort suites and their targets."""

from benchmarks.families.sort import trials
from benchmarks.families.sort.trials import UNSTABLE
from benchmarks.families.sort.workloads import SWEEP_LENGTHS, WORKLOADS, WORKSPACE_EDGES, rows_of
from benchmarks.suite import BOUND, COMPILE, EAGER, Metric, Scope, Suite, Target, cases_of

SUITES = (
    Suite(
        name="sort-indices",
        title="sort, with int64 indices",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.with_indices, WORKLOADS),
        precompiles=cases_of(trials.precompile_with_indices, WORKLOADS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 6.0),
            Target(Scope.EVERY_CASE, (EAGER, UNSTABLE)),
            Target(Scope.EVERY_CASE, (COMPILE,), 0.9),
        ),
        charted=True,
    ),
    Suite(
        name="sort-in-place",
        title="sort_ of keys alone, with the copy that refills them",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.in_place, WORKLOADS),
        targets=(),
    ),
    Suite(
        name="sort-workspace",
        title="sort, with int64 indices",
        metric=Metric.WORKSPACE,
        cases=cases_of(trials.workspace, WORKLOADS + WORKSPACE_EDGES),
        targets=(Target(Scope.EVERY_CASE, (BOUND,)),),
    ),
    Suite(
        name="sort-by-key-workspace",
        title="sort_by_key_, with int64 values",
        metric=Metric.WORKSPACE,
        cases=cases_of(trials.by_key_workspace, WORKSPACE_EDGES),
        targets=(Target(Scope.EVERY_CASE, (BOUND,)),),
    ),
    Suite(
        name="sort-sweep",
        title="sorts of rows with int64 indices, 2^24 float32 keys",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.against_eager, map(rows_of, SWEEP_LENGTHS)),
        targets=(),
        charted=True,
        swept="slice length",
    ),
)
