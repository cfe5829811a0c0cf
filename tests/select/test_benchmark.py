"""The benchmark's checks pass on right results and notice wrong ones."""

import pytest
import torch

import torch_ops
from benchmarks.checks import WrongResultError
from benchmarks.families.select import nearest, topk
from benchmarks.results import CaseResult, SuiteResult
from benchmarks.scores import verdict
from benchmarks.suite import OURS, Metric, Scope, Target


@pytest.mark.parametrize(
    ("name", "set_up", "workload"),
    [
        ("topk", topk.against_eager, topk.Workload("toy", 3, 50, 4)),
        ("topk", topk.against_patterns, topk.Workload("toy", 3, 50, 4)),
        ("nearest", nearest.against_eager, nearest.Workload("toy", 2, 5, 9, 3, 2)),
    ],
)
def test_checks(device, name, set_up, workload, monkeypatch):
    trial, right = set_up(workload, torch.device(device)), getattr(torch_ops, name)
    trial.check()
    monkeypatch.setattr(torch_ops, name, lambda *x: (right(*x)[0], right(*x)[1].flip(-1)))
    with pytest.raises(WrongResultError):
        trial.check()


@pytest.mark.parametrize(("time", "outcome"), [(19, "met"), (21, "MISSED")])
def test_a_pattern_may_take_twice_the_time(time, outcome):
    target = Target(Scope.NO_CASE_ABOVE, ("sorted",), 2.0)
    case = CaseResult("toy", {OURS: 10, "sorted": time})
    suite = SuiteResult("select-toy", "", Metric.DEVICE_TIME, (target,), False, 1, [case])
    assert verdict(suite, target).startswith(outcome)
