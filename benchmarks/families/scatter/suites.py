"""The scatter suites and their targets."""

from functools import partial

from benchmarks.families.scatter import messages, networks, scatters
from benchmarks.families.scatter.workloads import GRAPHS, SCATTERS
from benchmarks.suite import COMPILE, EAGER, Metric, Scope, Suite, Target, cases_of

ATOMICS = (EAGER, scatters.INDEX_ADD, COMPILE)
MESSAGES = (EAGER, COMPILE)
PREBUILT = (*MESSAGES, messages.CUSPARSE)
SUMS = [workload for workload in SCATTERS if workload.reduce == "sum"]
NETWORKS = {model: partial(networks.training_step, model) for model in ("gcn", "sage", "gat")}


def _messages_suite(name: str, how: str, peers: tuple[str, ...], ratio: float) -> Suite:
    return Suite(
        name=f"scatter-{name}",
        title=f"propagate {how}, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(partial(messages.step, messages.CUSPARSE in peers), GRAPHS),
        targets=(Target(Scope.GEOMETRIC_MEAN, peers, ratio), Target(Scope.EVERY_CASE, peers)),
        charted=True,
        precompiles=cases_of(messages.precompile, GRAPHS),
    )


SUITES = (
    Suite(
        name="scatter-forward",
        title="scatter",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(scatters.against_atomics, SCATTERS),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, ATOMICS, 2.0),
            Target(Scope.EVERY_CASE, ATOMICS, 0.5),
            *(
                Target(Scope.EVERY_CASE, ATOMICS, only_at=workload.name)
                for workload in SCATTERS
                if workload.row_bytes >= 256
            ),
        ),
        charted=True,
        precompiles=cases_of(scatters.precompile, SCATTERS),
    ),
    # That mode waits for the GPU, which a CUDA graph cannot do.
    Suite(
        name="scatter-deterministic",
        title="scatter, sums",
        metric=Metric.WALL_TIME,
        cases=cases_of(scatters.against_deterministic_mode, SUMS),
        targets=(Target(Scope.GEOMETRIC_MEAN, (scatters.DETERMINISTIC,), 10.0),),
    ),
    Suite(
        name="scatter-backward",
        title="scatter, the backward of a sum",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(scatters.backward, SUMS),
        targets=(),
    ),
    _messages_suite("propagate", "from raw edges", MESSAGES, 2.0),
    _messages_suite("graph", "on a Graph", PREBUILT, 1.5),
    Suite(
        name="scatter-hub",
        title="propagate into a hub of a million edges, forward and backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(
            messages.into_a_hub, [each for each in GRAPHS if each.ids > messages.HUB_EDGES]
        ),
        targets=(Target(Scope.EVERY_CASE, (messages.SPREAD,)),),
    ),
    Suite(
        name="scatter-networks",
        title="Graph networks, a whole step",
        metric=Metric.WALL_TIME,
        cases=NETWORKS,
        targets=(Target(Scope.GEOMETRIC_MEAN, (EAGER,), 4.0),),
    ),
    Suite(
        name="scatter-networks-memory",
        title="Graph networks, a whole step",
        metric=Metric.WORKSPACE,
        cases=NETWORKS,
        targets=(Target(Scope.GEOMETRIC_MEAN, (EAGER,), 3.0),),
    ),
)
