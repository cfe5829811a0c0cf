"""The tables' suites and their targets."""

import importlib.util

from benchmarks.families.tables import dlrm, layers, sharded
from benchmarks.families.tables.fbgemm import FBGEMM
from benchmarks.families.tables.workloads import WORKLOADS
from benchmarks.suite import Metric, Scope, Suite, Target, cases_of

PEER = (FBGEMM,)
STEP = "EmbeddingTables, forward, backward and row-wise Adagrad"

SUITES: tuple[Suite, ...] = (
    Suite(
        name="tables-forward",
        title="EmbeddingTables, forward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(layers.forward, WORKLOADS),
        targets=(Target(Scope.GEOMETRIC_MEAN, PEER, 1.1), Target(Scope.EVERY_CASE, PEER, 0.9)),
        charted=True,
    ),
    Suite(
        name="tables-step",
        title=STEP,
        metric=Metric.DEVICE_TIME,
        cases=cases_of(layers.step, WORKLOADS),
        targets=(Target(Scope.GEOMETRIC_MEAN, PEER, 1.5), Target(Scope.EVERY_CASE, PEER, 1.1)),
        charted=True,
    ),
    Suite(
        name="tables-step-wall",
        title=STEP,
        metric=Metric.WALL_TIME,
        cases=cases_of(layers.step, WORKLOADS),
        targets=(Target(Scope.EVERY_CASE, PEER, 2.0, only_at="criteo-8k"),),
    ),
    Suite(
        name="tables-dlrm",
        title="DLRM, a whole step",
        metric=Metric.WALL_TIME,
        cases=cases_of(dlrm.training_step, dlrm.RECIPES),
        targets=(
            Target(Scope.EVERY_CASE, (dlrm.SPARSE, dlrm.DENSE), 3.0, only_at="adagrad"),
            Target(Scope.EVERY_CASE, PEER, only_at="adagrad"),
        ),
        charted=True,
        is_headline=True,
    ),
)

if importlib.util.find_spec("torchrec"):
    SUITES += tuple(
        Suite(
            name=f"tables-torchrec-{name}",
            title=f"TorchRec's DLRM on one rank, {title}",
            metric=Metric.WALL_TIME,
            cases=cases_of(set_up, sharded.CASES),
            targets=(Target(Scope.EVERY_CASE, PEER),),
            is_headline=name == "step",
        )
        for name, title, set_up in (
            ("step", "a whole step", sharded.whole_step),
            ("tables", "the tables' forward and backward", sharded.tables_step),
        )
    )
