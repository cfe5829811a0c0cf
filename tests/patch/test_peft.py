"""A LoRA on a table trains on our kernels, and `patch` reports no adapter that does not."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
from export.tools import operators_dispatched
from patch.layers import IDS, runs_on_gpuops, with_patched_copy
from torch import nn
from torch.testing import assert_close

from torch_ops import is_patched, patch, unpatch

peft = pytest.importorskip("peft")

LORA, TABLE = "base_model.model.0", "base_model.model.0.base_layer"


def table(**options):
    return nn.Sequential(nn.Embedding(10, 6, **options))


def with_lora(model, **options):
    config = peft.LoraConfig(r=2, target_modules=["0"], init_lora_weights=False, **options)
    return peft.get_peft_model(model, config)


def step(model, ids=IDS):
    output = model(ids)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return output, torch.autograd.grad(output.square().sum(), trained)


def trains_on_gpuops(model, ids=IDS):
    return "gpuops::embedding_backward" in operators_dispatched(lambda: step(model, ids))


@pytest.mark.parametrize("use_dora", [False, True])
@pytest.mark.parametrize("options", [{}, {"padding_idx": 1, "scale_grad_by_freq": True}], ids=str)
def test_lora_trains_on_gpuops(device, options, use_dora):
    stock, ids = with_lora(table(**options), use_dora=use_dora).to(device), IDS.to(device)
    patched = copy.deepcopy(stock)
    assert (patch(patched), patch(patched)) == ([LORA, TABLE], [])
    assert is_patched(patched.get_submodule(LORA))
    assert trains_on_gpuops(patched, ids)
    assert_close(step(patched, ids), step(stock, ids))

    assert (unpatch(patched), unpatch(patched)) == ([LORA, TABLE], [])
    assert not runs_on_gpuops(patched, ids)


def test_lora_added_to_a_patched_model():
    _, patched = with_patched_copy(table())
    model = with_lora(patched)
    assert patch(model) == [LORA]
    assert trains_on_gpuops(model)


def test_merged_model_is_patched():
    stock, patched = (model.merge_and_unload() for model in with_patched_copy(with_lora(table())))
    assert runs_on_gpuops(patched)
    assert_close(patched(IDS), stock(IDS))


def test_lora_copies_and_compiles():
    stock, patched = with_patched_copy(with_lora(table()))
    compiled = torch.compile(patched, fullgraph=True, backend="aot_eager")
    for model in (copy.deepcopy(patched), pickle.loads(pickle.dumps(patched)), compiled):
        assert_close(step(model), step(stock))
        assert trains_on_gpuops(model)


def test_lora_layer_is_freed_without_the_collector():
    _, layer = with_patched_copy(with_lora(table()).get_submodule(LORA))
    weight = weakref.ref(layer.base_layer.weight)
    gc.disable()
    try:
        del layer
        assert weight() is None
    finally:
        gc.enable()


def test_adapter_with_a_lookup_of_its_own_is_not_reported():
    config = peft.TrainableTokensConfig(target_modules=["0"], token_indices=[1, 9])
    assert patch(peft.get_peft_model(table(), config)) == []


def test_lora_that_peft_has_changed_is_not_reported(monkeypatch):
    monkeypatch.delattr(peft.tuners.lora.Embedding, "_embed")
    assert patch(with_lora(table())) == []
