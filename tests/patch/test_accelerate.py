"""Accelerate's hooks work around a patched `forward`, whichever came first."""

import pytest
from patch.layers import IDS, both_tables, runs_on_gpuops
from torch import nn
from torch.testing import assert_close

from torch_ops import patch, unpatch

accelerate = pytest.importorskip("accelerate")


@both_tables
@pytest.mark.parametrize("patch_first", [False, True])
def test_offloaded_table(cls, patch_first):
    model = nn.Sequential(cls(10, 6))
    expected = model(IDS)
    if patch_first:
        patch(model)
    accelerate.cpu_offload(model, execution_device="cpu")

    assert patch(model) == ([] if patch_first else ["0"])
    assert runs_on_gpuops(model)
    assert_close(model(IDS), expected)
    accelerate.hooks.remove_hook_from_module(model, recurse=True)
    assert runs_on_gpuops(model)
    assert unpatch(model) == ["0"]
    assert not runs_on_gpuops(model)
