"""For each broadcast suite, who competes on which inputs and how our result is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch

from benchmarks.compiled import compiled
from benchmarks.families.broadcast import contenders
from benchmarks.families.broadcast.contenders import Function
from benchmarks.families.broadcast.inputs import Batch, make_batch, make_batches
from benchmarks.families.broadcast.reference import check_sampled_distances, check_step
from benchmarks.families.broadcast.workloads import Workload
from benchmarks.precompile import compile_ahead
from benchmarks.rotation import over
from benchmarks.suite import BOUND, COMPILE, EAGER, OURS, Trial

CDIST = "cdist"
TENSORS = "tensors"
SPARE_MB = 64


def step(workload: Workload, device: torch.device) -> Trial:
    eager = contenders.eager(workload)
    peers = {EAGER: eager, COMPILE: compiled(eager)}
    return _trial(workload, make_batches(workload, device), peers | _cdist(workload))


def precompile_step(workload: Workload, device: torch.device) -> None:
    operands = (
        torch.empty(shape, dtype=workload.dtype, device=device, requires_grad=True)
        for shape in (workload.lhs, workload.rhs)
    )
    compile_ahead(contenders.eager(workload), *operands)


def memory(workload: Workload, device: torch.device) -> Trial:
    peers = {EAGER: contenders.eager(workload)} | _cdist(workload)
    return _with_bound(workload, _trial(workload, [make_batch(workload, device)], peers))


def large_step(workload: Workload, device: torch.device) -> Trial:
    """Ours alone, on one input set, which is many times the size of the cache."""
    batch = make_batch(workload, device)

    def check() -> str:
        check_sampled_distances(workload, batch)
        gigabytes = workload.bytes_of(workload.shape) / 1e9
        return f"eager would need {gigabytes:,.0f} GB for the differences alone"

    return replace(_trial(workload, [batch], {}), check=check)


def large_memory(workload: Workload, device: torch.device) -> Trial:
    return _with_bound(workload, large_step(workload, device))


def _cdist(workload: Workload) -> dict[str, Function]:
    return {CDIST: contenders.cdist(workload)} if workload.is_distance else {}


def _with_bound(workload: Workload, trial: Trial) -> Trial:
    """The peak is the tensors plus the workspace, and may be twice the tensors plus the spare."""
    tensors_mb = workload.tensor_bytes / 1e6
    return replace(trial, limits={BOUND: tensors_mb + SPARE_MB, TENSORS: tensors_mb})


def _trial(workload: Workload, batches: Sequence[Batch], peers: Mapping[str, Function]) -> Trial:
    functions = {OURS: contenders.ours(workload), **peers}
    return Trial(
        {name: over(batches, partial(contenders.step, each)) for name, each in functions.items()},
        check=partial(check_step, workload, batches[0]),
        floor_bytes=workload.floor_bytes,
    )
