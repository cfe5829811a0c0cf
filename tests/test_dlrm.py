"""The DLRM example learns, and reaches the stock loss once patched."""

import re

import pytest
import torch
from torch.testing import assert_close

import torch_ops
from examples import dlrm


@pytest.fixture
def in_float64():
    """On CUDA the stock sparse update uses atomics, whose float32 rounding training magnifies."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("in_float64")
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
@pytest.mark.parametrize("gradients", ["sparse", "dense"])
def test_both_models_learn_alike(device, gradients, optimizer, capsys):
    options = ["--gradients", gradients, "--optimizer", optimizer]
    dlrm.main(["--tiny", "--steps", "20", "--device", device, *options])
    output = capsys.readouterr().out
    stock, patched, untrained = map(float, re.findall(r"\d\.\d{5}", output))
    assert max(stock, patched) < untrained
    assert patched == pytest.approx(stock, abs=2e-5)
    for name in ("whole step", *dlrm.PHASES):
        assert f"{name}:" in output


def test_only_the_patched_model_uses_gpuops():
    stock, patched, _ = dlrm.prepare(dlrm.TINY, True, "sgd", 1, torch.device("cpu"))
    assert {torch_ops.is_patched(table) for table in stock.model.tables} == {False}
    assert {torch_ops.is_patched(table) for table in patched.model.tables} == {True}


def test_a_step_timed_in_phases_is_an_ordinary_step():
    stock, patched, _ = dlrm.prepare(dlrm.TINY, False, "sgd", 3, torch.device("cpu"))
    assert min(patched.phase_seconds().values()) > 0
    for _ in range(dlrm.PHASE_STEPS):
        stock.step()
    assert_close(patched.model.state_dict(), stock.model.state_dict())


def test_example_fails_if_the_tables_do_not_learn(monkeypatch):
    pool = torch.ops.gpuops.embedding_bag

    def reverse_gradient(*arguments, **options):
        pooled = pool(*arguments, **options)
        if pooled.requires_grad:
            pooled.register_hook(torch.neg)
        return pooled

    monkeypatch.setattr(torch.ops.gpuops, "embedding_bag", reverse_gradient)
    with pytest.raises(SystemExit, match="the losses differ"):
        dlrm.main(["--tiny", "--device", "cpu"])
