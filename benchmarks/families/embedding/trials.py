"""For each embedding suite, who competes on which inputs and how our result is checked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import torch_ops.nn
from benchmarks.checks import WrongResultError, check_equal, poison_next_allocation
from benchmarks.families.embedding import contenders
from benchmarks.families.embedding.inputs import Batch, make_batch, make_batches
from benchmarks.families.embedding.reference import check_accumulated
from benchmarks.families.embedding.traffic import accumulate_bytes, backward_bytes, lookup_bytes
from benchmarks.families.embedding.workloads import Workload
from benchmarks.rotation import over
from benchmarks.suite import BOUND, COMPILE, EAGER, OURS, Trial

INDEX_ADD = "index_add_"
OURS_ON_UNIFORM_IDS = f"{OURS}/uniform"


def backward(workload: Workload, device: torch.device) -> Trial:
    batches = make_batches(workload, device, backward_bytes)
    return Trial(
        contenders={
            OURS: over(batches, contenders.our_backward),
            EAGER: over(batches, contenders.eager_backward),
            COMPILE: over(batches, contenders.make_compiled_backward()),
            INDEX_ADD: over(batches, contenders.index_add_backward),
        },
        check=partial(check_backward, batches[0]),
        floor_bytes=backward_bytes(batches[0]),
    )


def accumulate(workload: Workload, device: torch.device) -> Trial:
    batches = make_batches(workload, device, accumulate_bytes)
    return Trial(
        contenders={
            OURS: over(batches, contenders.our_accumulate),
            EAGER: over(batches, contenders.eager_accumulate),
            INDEX_ADD: over(batches, contenders.index_add_accumulate),
        },
        check=partial(check_accumulate, batches[0]),
        floor_bytes=accumulate_bytes(batches[0]),
    )


def lookup(workload: Workload, device: torch.device) -> Trial:
    batches = make_batches(workload, device, lookup_bytes)
    return Trial(
        contenders={
            OURS: over(batches, contenders.our_lookup),
            EAGER: over(batches, contenders.eager_lookup),
        },
        check=partial(check_lookup, batches[0]),
        floor_bytes=lookup_bytes(batches[0]),
    )


def module_step(workload: Workload, device: torch.device) -> Trial:
    batch = make_batch(workload, device)
    ours = contenders.make_module_step(torch_ops.nn.Embedding, batch)
    eager = contenders.make_module_step(torch.nn.Embedding, batch)
    return Trial({OURS: [ours], EAGER: [eager]}, check=partial(_check_gradient, ours, batch))


def workspace(workload: Workload, device: torch.device) -> Trial:
    batch = make_batch(workload, device)
    bound_bytes = 32 * workload.ids + batch.grad.nbytes / 8 + 16e6
    return replace(_backward_against_eager(batch), limits={BOUND: bound_bytes / 1e6})


def skew(workload: Workload, device: torch.device) -> Trial:
    equal = make_batches(replace(workload, draw="constant"), device, backward_bytes)
    uniform = make_batches(replace(workload, draw="uniform"), device, backward_bytes)
    return Trial(
        contenders={
            OURS: over(equal, contenders.our_backward),
            OURS_ON_UNIFORM_IDS: over(uniform, contenders.our_backward),
        },
        check=partial(check_backward, equal[0]),
        floor_bytes=backward_bytes(equal[0]),
    )


def cpu_backward(workload: Workload, device: torch.device) -> Trial:
    return _backward_against_eager(make_batch(workload, device))


def cpu_accumulate(workload: Workload, device: torch.device) -> Trial:
    batch = make_batch(workload, device)
    return Trial(
        contenders={
            OURS: over([batch], contenders.our_accumulate),
            EAGER: over([batch], contenders.eager_accumulate),
            INDEX_ADD: over([batch], contenders.index_add_accumulate),
        },
        check=partial(check_accumulate, batch),
    )


def check_backward(batch: Batch) -> None:
    _check_gradient(partial(contenders.our_backward, batch), batch)


def check_accumulate(batch: Batch) -> None:
    initial = batch.table.clone()
    contenders.our_accumulate(batch)
    check_accumulated(batch.table, initial, batch)


def check_lookup(batch: Batch) -> None:
    poison_next_allocation(batch.grad.shape, batch.table.dtype, batch.table.device)
    check_equal(contenders.our_lookup(batch), contenders.eager_lookup(batch))


def _backward_against_eager(batch: Batch) -> Trial:
    return Trial(
        contenders={
            OURS: over([batch], contenders.our_backward),
            EAGER: over([batch], contenders.eager_backward),
        },
        check=partial(check_backward, batch),
    )


def _check_gradient(compute: Callable[[], Tensor | None], batch: Batch) -> None:
    table = batch.table
    poison_next_allocation(table.shape, table.dtype, table.device)
    gradient = compute()
    if gradient is None:
        raise WrongResultError("the weight got no gradient")
    check_accumulated(gradient, table.new_zeros(()).expand_as(table), batch)
