"""A saved model opens in a process that never saw it, and trains there as it would have here."""

import copy

import pytest
import torch
from export.model import DYNAMIC_SHAPES, Classifier, batch, batches_of_many_shapes, train
from export.tools import aoti_package, operators_dispatched
from support.execution import run_python
from torch.testing import assert_close


@pytest.fixture
def model(device):
    return Classifier().to(device)


def in_new_process(expression, batches, folder):
    """The value of `expression` in a process that has imported the library and has `batches`."""
    torch.save(batches, folder / "batches.pt")
    process = run_python(f"""
        import os, torch, torch_ops
        from export.model import train
        os.chdir({str(folder)!r})
        batches = torch.load("batches.pt")
        torch.save({expression}, "result.pt")
    """)
    assert process.returncode == 0, process.stderr
    return torch.load(folder / "result.pt")


def assert_trains_in_new_process(load, model, device, folder):
    batches, before = batches_of_many_shapes(device), copy.deepcopy(model.state_dict())
    actual = in_new_process(f"train({load}, batches)", batches, folder)
    assert_close(actual, train(model, batches))
    assert not any(torch.equal(actual["state"][name], old) for name, old in before.items())


@pytest.mark.torchscript
def test_scripted(device, model, tmp_path):
    torch.jit.script(model).save(tmp_path / "model.pt")
    assert_trains_in_new_process("torch.jit.load('model.pt')", model, device, tmp_path)


@pytest.mark.torchscript
def test_traced(device, model, tmp_path):
    torch.jit.trace(model, batch(device)).save(tmp_path / "model.pt")
    assert_trains_in_new_process("torch.jit.load('model.pt')", model, device, tmp_path)


def test_exported(device, model, tmp_path):
    program = torch.export.export(model, (batch(device),), dynamic_shapes=DYNAMIC_SHAPES)
    torch.export.save(program, tmp_path / "model.pt2")
    assert_trains_in_new_process("torch.export.load('model.pt2').module()", model, device, tmp_path)


def test_pickled(device, model, tmp_path):
    torch.save(model, tmp_path / "model.pt")
    load = "torch.load('model.pt', weights_only=False)"
    assert_trains_in_new_process(load, model, device, tmp_path)


def test_deep_copy_is_patched_and_trains_alone(device, model):
    clone, batches = copy.deepcopy(model), batches_of_many_shapes(device)
    assert_close(train(clone, batches), train(model, batches), rtol=0, atol=0)
    assert operators_dispatched(lambda: clone.rare_words(batches[0])) == {"gpuops::embedding"}


def test_aoti_package(device, model, tmp_path):
    program = torch.export.export(model, (batch(device),), dynamic_shapes=DYNAMIC_SHAPES)
    package = aoti_package(program, device, tmp_path)
    batches = batches_of_many_shapes(device)
    expression = f"list(map(torch._inductor.aoti_load_package({str(package)!r}), batches))"
    assert_close(in_new_process(expression, batches, tmp_path), [model(ids) for ids in batches])


@pytest.mark.torchscript
def test_scripted_model_needs_the_library(tmp_path):
    torch.jit.script(Classifier()).save(tmp_path / "model.pt")
    process = run_python(f"import torch; torch.jit.load({str(tmp_path / 'model.pt')!r})")
    assert "Unknown builtin op: gpuops::" in process.stderr
