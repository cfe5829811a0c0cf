"""Quantising a patched model gives what quantising the stock one gives."""

import pytest
import torch
from patch.layers import IDS, both_tables, runs_on_gpuops, with_patched_copy
from torch import nn
from torch.testing import assert_close

from torch_ops import patch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@both_tables
def test_quantize_dynamic(cls):
    quantization = pytest.importorskip("torch.ao.quantization")
    config = {cls: quantization.float_qparams_weight_only_qconfig}
    models = with_patched_copy(nn.Sequential(cls(10, 8)))
    stock, patched = (quantization.quantize_dynamic(model, config)[0] for model in models)
    assert type(patched) is type(stock)
    assert patched.weight().dtype == torch.quint8
    inputs = [IDS] if cls is nn.Embedding else [IDS.flatten(), torch.tensor([0, 3, 8])]
    assert_close(patched(*inputs), stock(*inputs), rtol=0, atol=0)


@both_tables
def test_quantisation_aware_training(cls):
    quantization = pytest.importorskip("torch.ao.quantization")
    models = with_patched_copy(nn.Sequential(cls(10, 8)))
    for model in models:
        model[0].qconfig = quantization.default_embedding_qat_qconfig
    mapping = quantization.get_embedding_qat_module_mappings()
    stock, patched = (quantization.prepare_qat(model, mapping) for model in models)
    assert type(patched[0]) is type(stock[0]) is not cls
    assert_close(patched(IDS), stock(IDS), rtol=0, atol=0)


def quantise_with_torchao(model):
    quantization = pytest.importorskip("torchao.quantization")
    config = quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(8))
    quantization.quantize_(model, config, lambda module, _: isinstance(module, nn.Embedding))
    assert type(model[0].weight) is not nn.Parameter
    return model


@pytest.mark.parametrize("compiled", [False, True])
def test_torchao_after_patch(compiled):
    models = with_patched_copy(nn.Sequential(nn.Embedding(10, 16)))
    stock, patched = map(quantise_with_torchao, models)
    if compiled:
        patched.compile(fullgraph=True, backend="aot_eager")
    assert_close(patched(IDS), stock(IDS), rtol=0, atol=0)
    assert not runs_on_gpuops(patched)


def test_torchao_before_patch():
    assert patch(quantise_with_torchao(nn.Sequential(nn.Embedding(10, 16)))) == []
