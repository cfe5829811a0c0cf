"""The embedding suites and their targets."""

import torch

from benchmarks.families.embedding import contenders, trials
from benchmarks.families.embedding.trials import INDEX_ADD, OURS_ON_UNIFORM_IDS
from benchmarks.families.embedding.workloads import WORKLOADS, scaled_for_cpu
from benchmarks.suite import BOUND, COMPILE, EAGER, Metric, Scope, Suite, Target, cases_of

MILLION_ID_WORKLOADS = [workload for workload in WORKLOADS.values() if workload.ids == 2**20]
CPU_WORKLOADS = [
    scaled_for_cpu(WORKLOADS[name], dtype)
    for name in (
        "gpt2-small-batch",
        "llama3-8b-long",
        "bert-word-padded",
        "bert-token-type",
        "t5-position-bias",
        "recsys-narrow",
        "graph-uniform",
        "odd-width",
        "one-hot-row",
    )
    for dtype in (torch.float32, torch.bfloat16, torch.float16)
]


SUITES = (
    Suite(
        name="embedding-backward",
        title="embedding_backward",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.backward, WORKLOADS.values()),
        precompiles=cases_of(contenders.precompile_backward, WORKLOADS.values()),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 5.0),
            Target(Scope.EVERY_CASE, (EAGER, COMPILE, INDEX_ADD)),
        ),
        charted=True,
    ),
    Suite(
        name="embedding-accumulate",
        title="embedding_accumulate_",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.accumulate, WORKLOADS.values()),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,), 8.0),
            Target(Scope.EVERY_CASE, (INDEX_ADD,)),
        ),
        charted=True,
    ),
    Suite(
        name="embedding-lookup",
        title="embedding (lookup)",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.lookup, WORKLOADS.values()),
        targets=(
            Target(Scope.GEOMETRIC_MEAN, (EAGER,)),
            Target(Scope.EVERY_CASE, (EAGER,), 1 / 1.05),
        ),
        charted=True,
    ),
    Suite(
        name="embedding-module",
        title="nn.Embedding, forward and backward",
        metric=Metric.WALL_TIME,
        cases=cases_of(trials.module_step, [WORKLOADS["gpt2-small-batch"]]),
        targets=(Target(Scope.EVERY_CASE, (EAGER,)),),
    ),
    Suite(
        name="embedding-workspace",
        title="embedding_backward",
        metric=Metric.WORKSPACE,
        cases=cases_of(trials.workspace, WORKLOADS.values()),
        targets=(Target(Scope.EVERY_CASE, (BOUND,)),),
    ),
    Suite(
        name="embedding-skew",
        title="embedding_backward, a million equal ids against uniform ones",
        metric=Metric.DEVICE_TIME,
        cases=cases_of(trials.skew, MILLION_ID_WORKLOADS),
        targets=(Target(Scope.EVERY_CASE, (OURS_ON_UNIFORM_IDS,)),),
    ),
    Suite(
        name="embedding-cpu",
        title="embedding_backward on the CPU, workloads scaled down",
        metric=Metric.WALL_TIME,
        cases=cases_of(trials.cpu_backward, CPU_WORKLOADS),
        targets=(Target(Scope.EVERY_CASE, (EAGER,)),),
        device_type="cpu",
    ),
    Suite(
        name="embedding-cpu-accumulate",
        title="embedding_accumulate_ on the CPU, workloads scaled down",
        metric=Metric.WALL_TIME,
        cases=cases_of(trials.cpu_accumulate, CPU_WORKLOADS),
        # index_add_ is no target: it rounds after every id, so it needs no sort.
        targets=(Target(Scope.EVERY_CASE, (EAGER,)),),
        device_type="cpu",
    ),
)
