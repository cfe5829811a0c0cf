"""The sort benchmark's floors, bounds, peers and checks. Its figures are not judged here."""

import pickle
from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families import family_names, suites_of
from benchmarks.families.sort import contenders, trials
from benchmarks.families.sort.workloads import (
    SWEEP_KEYS,
    SWEEP_LENGTHS,
    WORKLOADS,
    WORKSPACE_EDGES,
    rows_of,
)
from benchmarks.runner import Selection
from benchmarks.suite import EAGER, OURS

BY_NAME = {workload.name: workload for workload in WORKLOADS + WORKSPACE_EDGES}


def shrunk(name):
    workload = BY_NAME[name]
    return replace(workload, shape=tuple(min(size, 37) for size in workload.shape))


def test_floors_count_the_keys_twice_and_the_indices_once():
    assert BY_NAME["router-64"].floor_bytes == 2**24 * (2 + 2 + 8)


def test_only_slices_over_32_kb_may_take_workspace():
    edge = BY_NAME["32-kb-columns"]
    assert edge.workspace_bound(value_bytes=100) == 0
    longer = replace(edge, shape=(8193, 2))
    assert longer.workspace_bound(value_bytes=100) == 8193 * 2 * (4 + 8) + 100 + 16e6


def test_the_sweep_keeps_its_total_and_steps_over_each_power_of_two():
    assert {2**power + over for power in range(1, 21) for over in (0, 1)} <= set(SWEEP_LENGTHS)
    for length in SWEEP_LENGTHS:
        assert rows_of(length).keys == pytest.approx(SWEEP_KEYS, rel=0.01)


def test_only_selected_peers_are_compiled_ahead():
    suite = suites_of("sort")[0]
    (job,) = Selection(cases=["router-*"]).precompiles_of(suite)
    assert job is suite.precompiles["router-64"]
    assert not Selection(contenders=[OURS, EAGER]).precompiles_of(suite)


@pytest.mark.parametrize("family", family_names())
def test_precompiles_belong_to_cases_and_can_reach_a_worker(family):
    for suite in suites_of(family):
        for name, job in suite.precompiles.items():
            assert name in suite.cases
            assert pickle.loads(pickle.dumps(job)).args == job.args


@pytest.mark.parametrize("name", BY_NAME)
def test_every_eager_contender_sorts_the_same_keys(name, device):
    trial = trials.with_indices(shrunk(name), torch.device(device))
    trial.check()
    ours, _ = trial.contenders[OURS][0]()
    for peer in EAGER, trials.UNSTABLE:
        assert torch.equal(trial.contenders[peer][0]().values, ours)


def test_a_repeated_sort_in_place_sees_the_same_unsorted_keys(device, monkeypatch):
    seen, right_sort = [], contenders.ours_in_place

    def recording_sort(workload, keys):
        seen.append(keys.clone())
        return right_sort(workload, keys)

    monkeypatch.setattr(contenders, "ours_in_place", recording_sort)
    call = trials.in_place(shrunk("rows-of-32"), torch.device(device)).contenders[OURS][0]
    call()
    assert not torch.equal(call(), seen[0])
    assert torch.equal(*seen)


def test_the_check_refuses_ties_in_the_wrong_order(device, monkeypatch):
    def reversing_ties(keys):
        values, indices = keys.flip(1).sort(dim=1, stable=True)
        return values, keys.size(1) - 1 - indices

    trial = trials.workspace(shrunk("32-kb-uint8"), torch.device(device))
    monkeypatch.setattr(contenders, "ours", lambda _: reversing_ties)
    with pytest.raises(WrongResultError, match="element"):
        trial.check()


@pytest.mark.parametrize(
    ("set_up", "name", "wrong_sort"),
    [
        (trials.in_place, "ours_in_place", lambda _, keys: keys),
        (
            trials.by_key_workspace,
            "ours_by_key_in_place",
            lambda _, keys, __: keys.copy_(keys.sort().values),
        ),
    ],
    ids=["keys", "values"],
)
def test_checks_in_place_refuse_what_did_not_move(set_up, name, wrong_sort, device, monkeypatch):
    trial = set_up(shrunk("rows-of-32"), torch.device(device))
    trial.check()
    monkeypatch.setattr(contenders, name, wrong_sort)
    with pytest.raises(WrongResultError, match="element"):
        trial.check()
