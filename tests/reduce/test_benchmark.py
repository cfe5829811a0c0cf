"""The reduction benchmark's inputs, floors and checks. Its figures are not judged here."""

from dataclasses import replace

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.reduce import contenders, trials
from benchmarks.families.reduce.inputs import make_input
from benchmarks.families.reduce.workloads import Workload

CPU = torch.device("cpu")
SMALL = Workload("small", "sum", (30, 50), (1,), torch.bfloat16)


def test_inputs_have_the_workloads_layout():
    trimmed = make_input(replace(SMALL, trim_last=1), CPU)
    assert (trimmed.shape, trimmed.stride()) == ((30, 49), (50, 1))
    transposed = make_input(replace(SMALL, transposed=True), CPU)
    assert (transposed.shape, transposed.stride()) == ((30, 50), (1, 30))


def test_floors_count_the_view_the_values_and_any_indices():
    assert replace(SMALL, trim_last=1).floor_bytes == 30 * 49 * 2 + 30 * 2
    assert replace(SMALL, op="max").floor_bytes == 30 * 50 * 2 + 30 * (2 + 8)


@pytest.mark.parametrize(("op", "dims"), [("sum", (0, 1)), ("amax", (0,)), ("max", (1,))])
@pytest.mark.parametrize(
    "set_up", [trials.forward, trials.small_call, trials.workspace, trials.transposed]
)
def test_trials_accept_our_result_and_refuse_a_wrong_one(set_up, op, dims, monkeypatch):
    workload = replace(SMALL, op=op, dims=dims)
    trial = set_up(workload, CPU)
    trial.check()
    right = contenders.ours(workload)
    monkeypatch.setattr(contenders, "ours", lambda _: lambda x: right(x * 1.1))
    with pytest.raises(WrongResultError, match="element"):
        trial.check()


def test_every_rms_norm_computes_the_same():
    trial = trials.rms_norm_step((64, 128), CPU)
    trial.check()
    # Compiling takes longer than the rest of this file.
    steps = [calls[0] for name, calls in trial.contenders.items() if trials.COMPILE not in name]
    for step in steps[1:]:
        for result, ours in zip(step(), steps[0](), strict=True):
            assert (result - ours).norm() < torch.finfo(ours.dtype).eps * ours.norm()
