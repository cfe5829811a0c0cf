"""The broadcast benchmark's floors, peers and checks. Its figures are not judged here."""

from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.broadcast import contenders, reference, trials
from benchmarks.families.broadcast.inputs import Batch
from benchmarks.families.broadcast.workloads import LARGE, WORKLOADS
from benchmarks.suite import BOUND, COMPILE, OURS

BY_NAME = {workload.name: workload for workload in WORKLOADS}


def shrunk(workload):
    lhs, rhs = (tuple(min(size, 11) for size in shape) for shape in (workload.lhs, workload.rhs))
    return replace(workload, lhs=lhs, rhs=rhs)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(reference, "BLOCK_ELEMENTS", 50)


def test_floors_and_the_bound_count_what_must_move_and_stay():
    small, full = 11 * 2, 11 * 11 * 2
    scale = shrunk(BY_NAME["scale-channels"])
    assert scale.floor_bytes == 5 * full + 3 * small
    assert replace(scale, op="add").floor_bytes == 3 * full + 2 * small
    limits = trials.memory(scale, torch.device("cpu")).limits
    assert limits[BOUND] == (4 * full + 2 * small) / 1e6 + 64


@pytest.mark.parametrize("name", BY_NAME)
def test_every_contender_computes_the_same(name, device):
    trial = trials.step(shrunk(BY_NAME[name]), torch.device(device))
    trial.check()
    ours = trial.contenders[OURS][0]()
    for peer, calls in trial.contenders.items():
        if peer != COMPILE:  # Compiling takes longer than the rest of this file.
            for theirs, our in zip(calls[0](), ours, strict=True):
                assert (theirs - our).norm() < 4 * torch.finfo(our.dtype).eps * our.norm()


@pytest.mark.parametrize("wrong", range(3), ids=["result", "lhs_grad", "rhs_grad"])
@pytest.mark.parametrize(
    ("set_up", "workload"),
    [
        (trials.step, BY_NAME["scale-channels"]),
        (trials.memory, BY_NAME["max-plus"]),
        (trials.large_memory, LARGE),
    ],
)
def test_checks_refuse_one_wrong_element(set_up, workload, wrong, device, monkeypatch):
    trial = set_up(shrunk(workload), torch.device(device))
    trial.check()
    right_step = contenders.step

    def wrong_step(function, batch):
        tensors = [tensor.contiguous() for tensor in right_step(function, batch)]
        tensors[wrong].view(-1)[-1] += 0.25
        return tensors

    monkeypatch.setattr(contenders, "step", wrong_step)
    with pytest.raises(WrongResultError, match="element"):
        trial.check()


def test_the_reference_sees_terms_that_tie_only_in_float32(device):
    workload = replace(BY_NAME["max-plus"], lhs=(2, 2), rhs=(2,), dims=(1,))
    lhs, rhs = torch.ones(2, 2, device=device), torch.tensor([0, 1e-9], device=device)
    reference.check_step(workload, Batch(lhs, rhs, torch.ones(2, device=device)))
