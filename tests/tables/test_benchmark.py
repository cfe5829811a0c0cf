"""The benchmark's checks pass on right results and notice wrong ones."""

import pytest
import torch

from benchmarks.checks import WrongResultError
from benchmarks.families.tables import layers
from benchmarks.families.tables.workloads import Workload
from torch_ops.nn import EmbeddingTables

TOY = Workload("toy", [50] * 6, 4, 20, [(0, 3)] * 6)


@pytest.mark.parametrize("set_up", [layers.forward, layers.step])
def test_checks(device, set_up, monkeypatch):
    set_up(TOY, torch.device(device)).check()
    forward = EmbeddingTables.forward
    monkeypatch.setattr(EmbeddingTables, "forward", lambda *x: -forward(*x))
    with pytest.raises(WrongResultError):
        set_up(TOY, torch.device(device)).check()
