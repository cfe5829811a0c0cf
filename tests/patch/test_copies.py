"""A copy of a patched module is patched, reads its own table and keeps no other alive."""

import copy
import gc
import importlib
import inspect
import pickle
import weakref

import pytest
import torch
from patch.layers import (
    IDS,
    Scaled,
    both_tables,
    every_patchable_class,
    runs_on_gpuops,
    with_patched_copy,
    wrap_like_accelerate,
)
from support.execution import run_python
from torch import nn
from torch.testing import assert_close

import torch_ops
from torch_ops import is_patched, patch, unpatch


@pytest.fixture
def importable_subclass(tmp_path, monkeypatch):
    """`Scaled` in a file of its own, which a new process can import without the library."""
    (tmp_path / "user_layers.py").write_text("from torch import nn\n" + inspect.getsource(Scaled))
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("user_layers").Scaled


def load_in_new_process(modules, folder):
    """Check that pickled `modules` give the same outputs, and tell which run on gpuops."""
    torch.save((modules, IDS, [module(IDS) for module in modules]), folder / "model.pt")
    process = run_python(f"""
        import sys, torch
        modules, ids, expected = torch.load({str(folder / "model.pt")!r}, weights_only=False)
        outputs = [module(ids) for module in modules]
        torch.testing.assert_close(outputs, expected)
        if "torch_ops" in sys.modules:
            from patch.layers import runs_on_gpuops
            print(list(map(runs_on_gpuops, modules)))
        else:
            print("torch_ops not imported")
    """)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@every_patchable_class
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["deepcopy", "pickle"],
)
def test_copy_is_patched_and_independent(cls, duplicate):
    module = cls(10, 6)
    patch(module)
    clone = duplicate(module)
    assert type(clone) is cls
    assert clone.weight is not module.weight
    assert_close(clone(IDS), module(IDS))
    assert unpatch(clone) == [""]
    assert runs_on_gpuops(module)


@both_tables
def test_shallow_copy_reads_its_own_attributes(cls):
    stock, patched = with_patched_copy(cls(10, 6))
    clone = copy.copy(patched)
    del patched
    clone.max_norm = stock.max_norm = 0.5
    assert runs_on_gpuops(clone)
    assert_close(clone(IDS), stock(IDS))


@pytest.mark.cuda
@both_tables
def test_data_parallel_replica_reads_its_own_table(cls):
    stock, patched = with_patched_copy(cls(10, 6, device="cuda"))
    (replica,) = nn.parallel.replicate(patched, [0])
    replica.weight = replica.weight * 2
    assert is_patched(replica)
    assert runs_on_gpuops(replica, IDS.cuda())
    assert_close(replica(IDS.cuda()), stock(IDS.cuda()) * 2)


@every_patchable_class
def test_table_is_freed_without_the_collector(cls):
    _, module = with_patched_copy(cls(10, 6), accumulate_into="grad")
    module(IDS).sum().backward()
    weight = weakref.ref(module.weight)
    gc.disable()
    try:
        del module
        assert weight() is None
    finally:
        gc.enable()


def test_patched_model_loads_in_a_new_process(tmp_path, importable_subclass):
    classes = [nn.Embedding, nn.EmbeddingBag, importable_subclass, nn.Embedding]
    model = nn.ModuleList(cls(10, 6) for cls in classes)
    wrap_like_accelerate(model[0])
    patch(model[:3])
    assert load_in_new_process(model, tmp_path) == "[True, True, True, False]"


def test_unpatched_model_loads_without_the_library(tmp_path, importable_subclass):
    classes = [nn.Embedding, importable_subclass, torch_ops.nn.Embedding]
    model = nn.ModuleList(cls(10, 6) for cls in classes)
    assert patch(model) == ["0", "1"]
    assert unpatch(model) == ["0", "1", "2"]
    assert load_in_new_process(model, tmp_path) == "torch_ops not imported"
