"""What a CPU-only build tells its user. None of this needs a GPU."""

import re
import warnings
from dataclasses import replace

import pytest
import torch

from torch_ops import __main__ as report
from torch_ops import _cpu_only, build_info
from torch_ops._library import rebuild_command

REASON = "nvcc was not found"
CAUSE_AND_CURE = f"CPU only, because {REASON}.*{re.escape(rebuild_command())}"


@pytest.fixture
def set_gpu_count(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    return lambda count: monkeypatch.setattr(torch.cuda, "_device_count_nvml", lambda: count)


def test_a_build_has_either_cuda_or_a_reason():
    assert (build_info().cuda_version is None) == (build_info().cpu_only_reason is not None)


def test_the_report_gives_the_reason(monkeypatch, capsys):
    built = replace(build_info(), cuda_version=None, architectures=(), cpu_only_reason=REASON)
    monkeypatch.setattr(report, "build_info", lambda: built)
    report.main()
    printed = capsys.readouterr().out
    assert f"a CPU-only build, because {REASON}" in printed
    assert rebuild_command() in printed


def test_a_visible_gpu_gets_a_warning(set_gpu_count):
    set_gpu_count(1)
    was_initialised = torch.cuda.is_initialized()
    with pytest.warns(UserWarning, match=CAUSE_AND_CURE):
        _cpu_only.warn_if_gpu_is_visible(REASON)
    assert torch.cuda.is_initialized() == was_initialised


def test_no_gpu_gets_no_warning(set_gpu_count):
    set_gpu_count(0)
    with warnings.catch_warnings(record=True) as caught:
        _cpu_only.warn_if_gpu_is_visible(REASON)
    assert not caught


@pytest.mark.torch_internals  # CI runs these on a CPU-only build
@pytest.mark.skipif(build_info().cpu_only_reason is None, reason="needs a CPU-only build")
def test_this_build_refuses_cuda_tensors():
    cuda = torch.DispatchKeySet(torch.DispatchKey.CUDA)
    with pytest.raises(RuntimeError, match=r"Got a CUDA tensor.*python -m torch_ops"):
        torch.ops.gpuops.sum.default.redispatch(cuda, torch.ones(1))
