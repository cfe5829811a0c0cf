"""The training suites and their targets."""

from functools import partial

from benchmarks.families.embedding.workloads import WORKLOADS
from benchmarks.families.training import bags, micro_batches
from benchmarks.families.training.bag_inputs import Pooling
from benchmarks.suite import EAGER, Metric, Scope, Suite, Target, cases_of

ACCUMULATED = [WORKLOADS[name] for name in ("llama3-8b", "gpt2-bf16", "recsys-large")]
RECSYS = [WORKLOADS[name] for name in ("recsys-narrow", "recsys-mid", "recsys-large")]
MEAN = Pooling("mean")
BAG_TARGETS = (Target(Scope.GEOMETRIC_MEAN, (EAGER,), 3.0), Target(Scope.EVERY_CASE, (EAGER,)))


def _bag_suite(
    name: str,
    options: str,
    pooling: Pooling,
    metric: Metric = Metric.DEVICE_TIME,
    targets: tuple[Target, ...] = (),
) -> Suite:
    return Suite(
        name=f"training-bags-{name}",
        title=f"EmbeddingBag ({options}), forward and backward",
        metric=metric,
        cases=cases_of(partial(bags.step, pooling), RECSYS),
        targets=targets,
        charted=metric is Metric.DEVICE_TIME,
    )


SUITES = (
    Suite(
        name="training-micro-batches",
        title="Embedding, eight micro-batches' backwards",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(micro_batches.capturable_backwards, ACCUMULATED),
        targets=(Target(Scope.EVERY_CASE, (EAGER,), 10.0, only_at="llama3-8b"),),
        charted=True,
    ),
    Suite(
        name="training-micro-batches-wall",
        title="Embedding, eight micro-batches' backwards",
        metric=Metric.WALL_TIME,
        cases=cases_of(micro_batches.backwards, ACCUMULATED),
        targets=(),
    ),
    Suite(
        name="training-micro-batches-memory",
        title="Embedding, the backwards after the first micro-batch",
        metric=Metric.WORKSPACE,
        cases=cases_of(micro_batches.later_memory, ACCUMULATED),
        targets=(Target(Scope.EVERY_CASE, (micro_batches.HALF_A_TABLE,)),),
    ),
    # Counting the distinct rows waits for the GPU, which a CUDA graph cannot do.
    _bag_suite("sparse", "mean, sparse", Pooling("mean", sparse=True), Metric.WALL_TIME),
    _bag_suite("mean-wall", "mean", MEAN, Metric.WALL_TIME, BAG_TARGETS),
    Suite(
        name="training-bags-forward",
        title="EmbeddingBag (mean), forward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(partial(bags.forward, MEAN), RECSYS),
        targets=(),
        charted=True,
    ),
    _bag_suite("mean", "mean", MEAN, targets=BAG_TARGETS),
    _bag_suite("weighted", "weighted sum", Pooling("sum", weighted=True)),
    _bag_suite("max", "max", Pooling("max")),
)
