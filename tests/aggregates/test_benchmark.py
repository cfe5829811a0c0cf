"""The aggregates benchmark's inputs, floors and checks. Its figures are not judged here."""

import statistics
from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.aggregates import trials
from benchmarks.families.aggregates.contenders import FOREACHES, LOOPS
from benchmarks.families.aggregates.inputs import make_batch
from benchmarks.families.aggregates.reference import check_aggregate
from benchmarks.families.aggregates.workloads import WORKLOADS, Workload
from benchmarks.measure import device_time_us
from benchmarks.suite import BOUND, EAGER, OURS

CPU = torch.device("cpu")
BY_NAME = {workload.name: workload for workload in WORKLOADS}
ONE_OF_EACH_KIND = ["dot-small", "axpy-small", "mm-tiny", "mm-adapters"]


def shrunk(name):
    return replace(BY_NAME[name], count=5)


def test_sizes_are_log_uniform_within_their_range():
    lengths = [length for (length,) in BY_NAME["dot-small"].sizes]
    assert 16 <= min(lengths) < max(lengths) <= 4096
    assert statistics.quantiles(lengths) == pytest.approx([64, 256, 1024], rel=0.15)


@pytest.mark.parametrize(
    ("op", "sizes", "elements"), [("dot", [7], 15), ("axpy", [7], 21), ("mm", [2, 3, 5], 31)]
)
def test_floors_count_both_operands_and_the_result(op, sizes, elements):
    workload = Workload("fixed", op, 10, tuple((size, size) for size in sizes), torch.bfloat16)
    assert workload.floor_bytes == 10 * elements * 2


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_the_check_accepts_the_peers_and_names_a_wrong_item(name):
    workload = shrunk(name)
    batch, loop = make_batch(workload, CPU), LOOPS[workload.op]
    check_aggregate(workload, loop, batch)
    check_aggregate(workload, FOREACHES.get(workload.op, loop), batch)

    def wrong_at_one_element(batch):
        results = loop(batch)
        results[3].view(-1)[-1] *= 1.05
        return results

    with pytest.raises(WrongResultError, match="item 3: element"):
        check_aggregate(workload, wrong_at_one_element, batch)
    with pytest.raises(WrongResultError, match="4 results for 5 items"):
        check_aggregate(workload, lambda batch: loop(batch)[1:], batch)


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_our_trials_run_at_a_small_size(name, device):
    trial = trials.against_peers(shrunk(name), torch.device(device))
    trial.check()
    assert [*trial.contenders, *trial.absent_peers] == [OURS, EAGER, trials.FOREACH]
    assert bool(trial.absent_peers) == name.startswith("mm")
    assert {len(call()) for (call,) in trial.contenders.values()} == {5}


@pytest.mark.cuda
@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_our_trials_still_pass_their_check_after_a_capture(name):
    trial = trials.against_floor(shrunk(name), torch.device("cuda"))
    assert device_time_us(trial.contenders[OURS], replays=1) > 0
    trial.check()


def test_only_the_parameters_are_bound_to_a_share_of_the_floor(monkeypatch):
    bound = shrunk("dot-small")
    monkeypatch.setattr(trials, "PARAMETERS", [bound])
    monkeypatch.setattr(trials, "streaming_tb_per_s", lambda _: 2.0)
    floor_us = bound.floor_bytes / 2e6
    assert floor_us / trials.against_floor(bound, CPU).limits[BOUND] == pytest.approx(0.85)
    assert not trials.against_floor(shrunk("axpy-small"), CPU).limits
