"""The switch's suites and their targets."""

from functools import partial

from benchmarks.families.enable import steps
from benchmarks.families.enable.models import GRAPH_MODELS, OTHER_MODELS
from benchmarks.suite import COMPILE, EAGER, Metric, Scope, Suite, Target

DECLINED = ("sum", "index_select", "integer-scatter_add_")
NO_LOSS = 0.97


def _graph_suite(name: str, title: str, peer: str, ratio: float) -> Suite:
    return Suite(
        name=f"enable-{name}",
        title=title,
        metric=Metric.WALL_TIME,
        cases={
            model: partial(steps.training_step, make, peer == COMPILE, True)
            for model, make in GRAPH_MODELS.items()
        },
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (peer,), ratio),
            Target(Scope.EVERY_CASE, (peer,), NO_LOSS),
        ),
        is_headline=peer == COMPILE,
    )


SUITES = (
    _graph_suite("graphs", "Graph networks, a whole step", EAGER, 2.0),
    _graph_suite("compiled", "Compiled graph networks, a whole step", COMPILE, 1.5),
    # Their convolutions and attention have atomics of their own.
    Suite(
        name="enable-others",
        title="Other models, a whole step",
        metric=Metric.WALL_TIME,
        cases={
            model: partial(steps.training_step, make, False, model == "molecules")
            for model, make in OTHER_MODELS.items()
        },
        targets=(Target(Scope.EVERY_CASE, (EAGER,), NO_LOSS),),
    ),
    Suite(
        name="enable-declined",
        title="A declined call",
        metric=Metric.WALL_TIME,
        cases={name: partial(steps.declined_call, name) for name in DECLINED},
        targets=(Target(Scope.EVERY_CASE, (EAGER,), allowances=dict.fromkeys(DECLINED, 0.3)),),
    ),
)
