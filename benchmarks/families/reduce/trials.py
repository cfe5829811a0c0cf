"""For each reduction suite, who competes on which inputs and how our result is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks.compiled import compiled
from benchmarks.families.reduce import contenders, rms_norm
from benchmarks.families.reduce.contenders import Reduction
from benchmarks.families.reduce.inputs import make_input, make_inputs
from benchmarks.families.reduce.reference import check_reduction
from benchmarks.families.reduce.workloads import Workload
from benchmarks.precompile import compile_ahead
from benchmarks.rotation import input_set_count, over
from benchmarks.suite import BOUND, COMPILE, EAGER, OURS, Trial

ATEN = "torch.ops.aten"
OURS_ON_CONTIGUOUS = f"{OURS}/contiguous"
OURS_COMPILED = f"{COMPILE}+{OURS}"
BUILT_IN_NORM = "F.rms_norm"


def forward(workload: Workload, device: torch.device) -> Trial:
    eager = contenders.eager(workload)
    return _trial(workload, make_inputs(workload, device), {EAGER: eager, COMPILE: compiled(eager)})


def precompile_forward(workload: Workload, device: torch.device) -> None:
    compile_ahead(contenders.eager(workload), make_input(workload, device))


def against_eager(workload: Workload, device: torch.device) -> Trial:
    return _trial(workload, make_inputs(workload, device), {EAGER: contenders.eager(workload)})


def small_call(workload: Workload, device: torch.device) -> Trial:
    peers = {ATEN: contenders.aten(workload), EAGER: contenders.eager(workload)}
    return _trial(workload, make_inputs(workload, device), peers)


def workspace(workload: Workload, device: torch.device) -> Trial:
    trial = _trial(workload, [make_input(workload, device)], {EAGER: contenders.eager(workload)})
    return replace(trial, limits={BOUND: (workload.input_bytes / 100 + 4e6) / 1e6})


def transposed(workload: Workload, device: torch.device) -> Trial:
    trial = against_eager(workload, device)
    contiguous = make_inputs(replace(workload, transposed=False), device)
    variant = {OURS_ON_CONTIGUOUS: over(contiguous, contenders.ours(workload))}
    return replace(trial, contenders={**trial.contenders, **variant})


def rms_norm_step(shape: tuple[int, int], device: torch.device) -> Trial:
    floor_bytes = rms_norm.floor_bytes(shape)
    seeds = range(input_set_count(floor_bytes, device))
    batches = [rms_norm.make_batch(shape, device, seed) for seed in seeds]
    norms: dict[str, rms_norm.Norm] = {
        OURS: rms_norm.with_our_reduce,
        EAGER: rms_norm.with_torch_mean,
        COMPILE: compiled(rms_norm.with_torch_mean),
        OURS_COMPILED: compiled(rms_norm.with_our_reduce),
        BUILT_IN_NORM: rms_norm.built_in,
    }
    return Trial(
        {name: over(batches, partial(rms_norm.step, norm)) for name, norm in norms.items()},
        check=partial(rms_norm.check, batches[0]),
        floor_bytes=floor_bytes,
    )


def precompile_rms_norm_step(shape: tuple[int, int], device: torch.device) -> None:
    batch = rms_norm.make_batch(shape, device)
    for norm in rms_norm.with_torch_mean, rms_norm.with_our_reduce:
        compile_ahead(norm, batch.x.requires_grad_(), batch.weight.requires_grad_())


def _trial(workload: Workload, inputs: Sequence[Tensor], peers: Mapping[str, Reduction]) -> Trial:
    reductions = {OURS: contenders.ours(workload), **peers}
    return Trial(
        {name: over(inputs, reduction) for name, reduction in reductions.items()},
        check=partial(check_reduction, workload, inputs[0]),
        floor_bytes=workload.floor_bytes,
    )
