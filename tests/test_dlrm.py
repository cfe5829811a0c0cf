"""The DLRM example learns, and reaches the stock loss on gpuops."""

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
    stock, ours, untrained = map(float, re.findall(r"\d\.\d{5}", output))
    assert max(stock, ours) < untrained
    assert ours == pytest.approx(stock, abs=2e-5)
    for name in ("whole step", *dlrm.PHASES):
        assert f"{name}:" in output


def test_only_one_model_uses_gpuops():
    stock, ours, _ = dlrm.prepare(dlrm.TINY, True, "sgd", 1, torch.device("cpu"))
    assert (type(stock.model.tables), type(stock.optimizer)) == (
        torch.nn.ModuleList,
        torch.optim.SGD,
    )
    assert type(ours.model.tables) is torch_ops.nn.EmbeddingTables
    assert type(ours.optimizer) is torch_ops.optim.SGD


def test_a_step_timed_in_phases_is_an_ordinary_step():
    stock, ours, _ = dlrm.prepare(dlrm.TINY, False, "sgd", 3, torch.device("cpu"))
    assert min(ours.phase_seconds().values()) > 0
    for _ in range(dlrm.PHASE_STEPS):
        stock.step()
    assert_close(ours.model.state_dict(), stock.model.state_dict())


def test_example_fails_if_the_tables_do_not_learn(monkeypatch):
    pool = torch_ops.nn.EmbeddingTables.forward

    def reverse_gradient(*arguments, **options):
        pooled = pool(*arguments, **options)
        if pooled.requires_grad:
            pooled.register_hook(torch.neg)
        return pooled

    monkeypatch.setattr(torch_ops.nn.EmbeddingTables, "forward", reverse_gradient)
    with pytest.raises(SystemExit, match="the losses differ"):
        dlrm.main(["--tiny", "--device", "cpu"])
