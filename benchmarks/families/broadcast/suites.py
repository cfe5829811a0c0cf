"""The broadcast suites and their targets."""

from benchmarks.families.broadcast import trials
from benchmarks.families.broadcast.workloads import BROADCASTS, LARGE, REDUCTIONS, WORKLOADS
from benchmarks.suite import BOUND, COMPILE, EAGER, Metric, Scope, Suite, Target, cases_of

SUITES = (
    Suite(
        name="broadcast-step",
        title="broadcast, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.step, BROADCASTS),
        precompiles=cases_of(trials.precompile_step, BROADCASTS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 2.7),
            Target(Scope.EVERY_CASE, (EAGER, COMPILE), 0.9),
        ),
        charted=True,
    ),
    Suite(
        name="broadcast-reduce-step",
        title="broadcast_reduce, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.step, REDUCTIONS),
        precompiles=cases_of(trials.precompile_step, REDUCTIONS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (COMPILE,), 2.5),
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 13),
            Target(Scope.EVERY_CASE, (COMPILE,), 1.5),
        ),
        charted=True,
    ),
    Suite(
        name="broadcast-large",
        title="distances that eager cannot fit, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.large_step, [LARGE]),
        targets=(),
    ),
    Suite(
        name="broadcast-memory",
        title="forward and backward, whose peak is the tensors plus the workspace",
        metric=Metric.WORKSPACE,
        cases=cases_of(trials.memory, WORKLOADS) | cases_of(trials.large_memory, [LARGE]),
        targets=(Target(Scope.EVERY_CASE, (BOUND,)),),
    ),
)
