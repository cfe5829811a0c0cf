"""Compilers and tracers give a patched module our operators, and an unpatched one PyTorch's."""

import warnings

import pytest
import torch
from patch.layers import (
    IDS,
    InterceptsLookup,
    NamesStockClass,
    OnlyInitialises,
    Shifted,
    both_tables,
    one_fake_rank,
    output_and_gradients,
    runs_on_gpuops,
    with_patched_copy,
)
from torch import nn
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

from torch_ops import patch, unpatch


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(model):
    return torch.compile(model, fullgraph=True, backend="aot_eager")


@pytest.mark.torchscript
@pytest.mark.parametrize("cls", [nn.Embedding, OnlyInitialises, nn.EmbeddingBag])
def test_script(cls):
    stock, patched = with_patched_copy(nn.Sequential(cls(10, 6)))
    for model in (stock, patched, stock):  # TorchScript's cache must tell them apart.
        scripted = torch.jit.script(model)
        assert ("gpuops::" in str(scripted.inlined_graph)) is (model is patched)
        assert_close(scripted(IDS), stock(IDS))


@pytest.mark.torchscript
@both_tables
def test_trace_does_not_warn(cls):
    stock, patched = with_patched_copy(cls(10, 6, padding_idx=0))
    with warnings.catch_warnings():
        warnings.simplefilter("error", torch.jit.TracerWarning)
        traced = torch.jit.trace(patched, IDS)
    assert runs_on_gpuops(traced)
    assert_close(traced(IDS), stock(IDS))


@pytest.mark.parametrize("cls", [nn.Embedding, nn.EmbeddingBag, Shifted, NamesStockClass])
def test_compiled_model_follows_patch_and_unpatch(cls):
    model = nn.Sequential(cls(10, 6))
    expected, run = output_and_gradients(model), compiled(model)
    for convert in (unpatch, patch, unpatch):
        convert(model)
        assert_close(output_and_gradients(run), expected)
        assert runs_on_gpuops(run) is (convert is patch)


def test_compiled_embedding_takes_jagged_ids():
    stock, patched = with_patched_copy(nn.Embedding(10, 6))
    ids = torch.nested.nested_tensor_from_jagged(IDS.flatten(), torch.tensor([0, 3, 8]))
    assert_close(compiled(patched)(ids).values(), stock(ids).values())


@pytest.mark.parametrize(
    "convert",
    [InterceptsLookup, lambda values: nn.Parameter(TwoTensor(values, values * 2))],
    ids=["function", "dispatch"],
)
def test_compiled_embedding_takes_a_subclass(convert):
    stock, patched = with_patched_copy(nn.Sequential(nn.Embedding(10, 6)))
    stock[0].weight = patched[0].weight = convert(torch.randn(10, 6))
    assert_close(compiled(patched)(IDS), compiled(stock)(IDS))


@both_tables
@pytest.mark.parametrize("strict", [False, True])
def test_export_with_unbounded_sizes(cls, strict):
    stock, patched = with_patched_copy(nn.Sequential(cls(10, 6, padding_idx=1)))
    shapes = ({0: torch.export.Dim("batch")},)
    for model in (stock, patched):
        program = torch.export.export(model, (IDS,), dynamic_shapes=shapes, strict=strict)
        assert ("gpuops" in str(program.graph)) is (model is patched)
        assert_close(program.module()(IDS.repeat(2, 1)), stock(IDS.repeat(2, 1)))


@both_tables
def test_fx_keeps_a_patched_table_as_a_leaf(cls):
    stock, patched = with_patched_copy(nn.Sequential(cls(10, 6)))
    traced = torch.fx.symbolic_trace(patched)
    assert traced.code == torch.fx.symbolic_trace(stock).code
    assert runs_on_gpuops(traced)


def test_compiled_dtensor_stays_on_our_kernels():
    with one_fake_rank() as mesh:
        from torch.distributed.tensor import DTensor

        values, ids = torch.randn(10, 6), DTensor.from_local(IDS, mesh)
        model = nn.Sequential(nn.Embedding.from_pretrained(DTensor.from_local(values, mesh)))
        patch(model)
        run = compiled(model)
        assert_close(run(ids).to_local(), values[IDS])
        assert runs_on_gpuops(run, ids)
