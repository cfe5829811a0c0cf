"""`torch_ops.nn.Embedding` behaves as `torch.nn.Embedding` does."""

import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import torch_ops

IDS = [[1, 9, 1, 0], [7, 1, 9, 3]]

every_option = pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding_idx": 0},
        {"padding_idx": -1},
        {"max_norm": 1.0},
        {"max_norm": 1.0, "norm_type": 1.0, "padding_idx": 1},
        {"scale_grad_by_freq": True},
        {"sparse": True},
    ],
    ids=str,
)


def make_pair(device, **options):
    stock = nn.Embedding(10, 6, device=device, **options)
    ours = torch_ops.nn.Embedding(10, 6, device=device, **options)
    ours.load_state_dict(stock.state_dict())
    return ours, stock


def assert_same_step(ours, stock, ids):
    actual, expected = ours(ids), stock(ids)
    incoming = torch.randn_like(expected)
    actual.backward(incoming)
    expected.backward(incoming)
    assert_close(actual, expected)
    assert_close(ours.weight, stock.weight)  # max_norm rewrites rows.
    assert ours.weight.grad.layout == stock.weight.grad.layout
    assert_close(ours.weight.grad.to_dense(), stock.weight.grad.to_dense())


@every_option
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
def test_matches_stock(device, options, index_dtype):
    ids = torch.tensor(IDS, device=device, dtype=index_dtype).t()
    assert_same_step(*make_pair(device, **options), ids)


def test_calls_our_operator():
    exported = torch.export.export(torch_ops.nn.Embedding(10, 6), (torch.tensor(IDS),))
    calls = [node.target for node in exported.graph.nodes if node.op == "call_function"]
    assert calls == [torch.ops.gpuops.embedding.default]


@every_option
def test_state_dict_and_repr_are_stock(options):
    ours, stock = make_pair("cpu", **options)
    assert isinstance(ours, nn.Embedding)
    assert_close(ours.state_dict(), stock.state_dict())
    assert repr(ours) == repr(stock)


@pytest.mark.parametrize("padding_idx", [-1, -10])
@pytest.mark.parametrize("scripted", [False, pytest.param(True, marks=pytest.mark.torchscript)])
def test_negative_padding_idx_assigned_later(device, padding_idx, scripted):
    ours, stock = make_pair(device)
    ours.padding_idx = stock.padding_idx = padding_idx
    module = torch.jit.script(ours) if scripted else ours
    assert_same_step(module, stock, torch.tensor(IDS, device=device))
    assert not ours.weight.grad[padding_idx].any()


def test_padding_idx_before_the_first_row_is_refused():
    ours = torch_ops.nn.Embedding(10, 6)
    ours.padding_idx = -11
    with pytest.raises(AssertionError, match="Padding_idx must be within num_embeddings"):
        ours(torch.tensor(IDS))


@pytest.mark.parametrize("freeze", [True, False])
def test_from_pretrained(device, freeze):
    table = torch.randn(10, 6, device=device)
    ours = torch_ops.nn.Embedding.from_pretrained(table, freeze=freeze, padding_idx=-1)
    ids = torch.tensor(IDS, device=device)
    assert type(ours) is torch_ops.nn.Embedding
    assert ours(ids).requires_grad is not freeze
    assert torch.equal(ours(ids), table[ids])


@pytest.mark.torchscript
@every_option
def test_scripts_saves_and_loads(device, options):
    ours, stock = make_pair(device, **options)
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(ours), file)
    loaded = torch.jit.load(io.BytesIO(file.getvalue()))
    assert "gpuops::embedding" in str(loaded.inlined_graph)
    assert_same_step(loaded, stock, torch.tensor(IDS, device=device))


@pytest.mark.parametrize(
    "options", [{}, {"padding_idx": -1, "scale_grad_by_freq": True}, {"max_norm": 1.0}], ids=str
)
def test_compiles_without_a_graph_break(device, options):
    torch.compiler.reset()
    ours, stock = make_pair(device, **options)
    ours.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_step(ours, stock, torch.tensor(IDS, device=device))
