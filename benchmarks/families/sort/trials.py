"""For each sort suite, who competes on which inputs and how our result is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks.compiled import compiled
from benchmarks.families.sort import contenders
from benchmarks.families.sort.contenders import Sort
from benchmarks.families.sort.inputs import make_key_sets, make_keys
from benchmarks.families.sort.reference import check_by_key_in_place, check_in_place, check_sort
from benchmarks.families.sort.workloads import Workload
from benchmarks.precompile import compile_ahead
from benchmarks.rotation import over
from benchmarks.suite import BOUND, COMPILE, EAGER, OURS, Call, Trial

UNSTABLE = "unstable"
REFILL = "refill"


def with_indices(workload: Workload, device: torch.device) -> Trial:
    eager = contenders.eager(workload)
    unstable = contenders.eager(workload, stable=False)
    peers = {EAGER: eager, UNSTABLE: unstable, COMPILE: compiled(eager)}
    return _trial(workload, make_key_sets(workload, device), peers)


def precompile_with_indices(workload: Workload, device: torch.device) -> None:
    compile_ahead(contenders.eager(workload), make_keys(workload, device))


def against_eager(workload: Workload, device: torch.device) -> Trial:
    return _trial(workload, make_key_sets(workload, device), {EAGER: contenders.eager(workload)})


def in_place(workload: Workload, device: torch.device) -> Trial:
    """A repeated sort would see sorted keys, so every call first refills them with unsorted ones.

    Each figure and the floor include that copy, which is also timed alone. PyTorch has no sort in
    place, and is not charged for copying its result back.
    """
    key_sets = make_key_sets(workload, device)
    refills = [partial(contenders.refill, torch.empty_like(keys), keys) for keys in key_sets]

    def after_refill(sort: Callable[[Tensor], object]) -> list[Call]:
        return over(refills, lambda refill: sort(refill()))

    return Trial(
        contenders={
            OURS: after_refill(partial(contenders.ours_in_place, workload)),
            EAGER: after_refill(contenders.eager(workload)),
            REFILL: refills,
        },
        check=partial(check_in_place, workload, key_sets[0]),
        floor_bytes=4 * workload.key_bytes,
    )


def workspace(workload: Workload, device: torch.device) -> Trial:
    trial = _trial(workload, [make_keys(workload, device)], {EAGER: contenders.eager(workload)})
    return replace(trial, limits={BOUND: workload.workspace_bound() / 1e6})


def by_key_workspace(workload: Workload, device: torch.device) -> Trial:
    keys = make_keys(workload, device)
    values = make_keys(replace(workload, dtype=torch.int64), device, seed=1)
    return Trial(
        {OURS: [partial(contenders.ours_by_key_in_place, workload, keys, values)]},
        check=partial(check_by_key_in_place, workload, keys, values),
        limits={BOUND: workload.workspace_bound(values.nbytes) / 1e6},
    )


def _trial(workload: Workload, key_sets: Sequence[Tensor], peers: Mapping[str, Sort]) -> Trial:
    sorts = {OURS: contenders.ours(workload), **peers}
    return Trial(
        {name: over(key_sets, sort) for name, sort in sorts.items()},
        check=partial(check_sort, workload, key_sets[0]),
        floor_bytes=workload.floor_bytes,
    )
