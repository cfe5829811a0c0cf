"""`torch_ops.nn.EmbeddingBag` behaves as `torch.nn.EmbeddingBag` does."""

import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import torch_ops

IDS = [1, 9, 1, 0, 7, 1, 9, 3]
OFFSETS = [0, 3, 3, 4, 8]

every_mode = pytest.mark.parametrize("mode", ["sum", "mean", "max"])
every_option = pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding_idx": 0},
        {"padding_idx": -1},
        {"include_last_offset": True},
        {"max_norm": 1.0, "norm_type": 1.0},
    ],
    ids=str,
)


def make_pair(device, **options):
    stock = nn.EmbeddingBag(10, 6, device=device, **options)
    ours = torch_ops.nn.EmbeddingBag(10, 6, device=device, **options)
    ours.load_state_dict(stock.state_dict())
    return ours, stock


def flat_bags(device, dtype=torch.int64):
    return [torch.tensor(values, device=device, dtype=dtype) for values in (IDS, OFFSETS)]


def jagged(values, offsets):
    return torch.nested.nested_tensor_from_jagged(values, offsets)


def assert_same_step(ours, stock, *inputs):
    actual, expected = ours(*inputs), stock(*inputs)
    incoming = torch.randn_like(expected)
    actual.backward(incoming)
    expected.backward(incoming)
    assert_close(actual, expected)
    assert_close(ours.weight, stock.weight)  # max_norm rewrites rows.
    assert_close(ours.weight.grad, stock.weight.grad)


@every_mode
@every_option
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
def test_matches_stock_with_offsets(device, mode, options, index_dtype):
    assert_same_step(*make_pair(device, mode=mode, **options), *flat_bags(device, index_dtype))


@every_mode
@every_option
def test_matches_stock_on_2d_ids(device, mode, options):
    ids = torch.tensor(IDS, device=device).view(2, 4).t()
    assert_same_step(*make_pair(device, mode=mode, **options), ids)


@every_mode
@pytest.mark.parametrize("options", [{}, {"padding_idx": 1, "max_norm": 1.0}], ids=str)
def test_matches_stock_on_nested_ids(device, mode, options):
    assert_same_step(*make_pair(device, mode=mode, **options), jagged(*flat_bags(device)))


@pytest.mark.parametrize("nested", [False, True])
def test_per_sample_weights(device, nested):
    ids, offsets = flat_bags(device)
    weights = torch.randn(len(IDS), device=device, requires_grad=True)

    def output_and_gradients(module):
        if nested:
            output = module(jagged(ids, offsets), per_sample_weights=jagged(weights, offsets))
        else:
            output = module(ids, offsets, weights)
        return output, torch.autograd.grad(output.square().sum(), [module.weight, weights])

    assert_close(*map(output_and_gradients, make_pair(device, mode="sum")))


def test_bad_nested_input_is_refused():
    ours = torch_ops.nn.EmbeddingBag(10, 6, mode="sum")
    ids, offsets = flat_bags("cpu")
    for weights in (torch.ones(8), jagged(torch.ones(8), torch.tensor([0, 1, 2, 3, 8]))):
        with pytest.raises(ValueError, match="must have the same shape as the input"):
            ours(jagged(ids, offsets), per_sample_weights=weights)
    with pytest.raises(ValueError, match="input has to be 1D or 2D"):
        ours(jagged(ids[:, None], offsets))


def test_scale_grad_by_freq(device):
    ours = torch_ops.nn.EmbeddingBag(4, 1, mode="sum", scale_grad_by_freq=True, device=device)
    ours(torch.tensor([[1, 1, 3]], device=device)).sum().backward()
    assert ours.weight.grad.flatten().tolist() == [0, 1, 0, 1]


@every_option
def test_state_dict_and_repr_are_stock(options):
    ours, stock = make_pair("cpu", **options)
    assert isinstance(ours, nn.EmbeddingBag)
    assert_close(ours.state_dict(), stock.state_dict())
    assert repr(ours) == repr(stock)


def test_negative_padding_idx_assigned_later(device):
    ours, stock = make_pair(device)
    ours.padding_idx = stock.padding_idx = -1
    assert_same_step(ours, stock, *flat_bags(device))
    ours.padding_idx = -11
    with pytest.raises(RuntimeError, match="padding_idx must be within the number of embeddings"):
        ours(*flat_bags(device))


@pytest.mark.parametrize("freeze", [True, False])
def test_from_pretrained(device, freeze):
    table = torch.randn(10, 6, device=device)
    ours = torch_ops.nn.EmbeddingBag.from_pretrained(table, freeze, mode="max")
    ids = torch.tensor(IDS, device=device).view(2, 4)
    assert type(ours) is torch_ops.nn.EmbeddingBag
    assert ours(ids).requires_grad is not freeze
    assert torch.equal(ours(ids), table[ids].amax(1))


@pytest.mark.torchscript
@every_mode
@pytest.mark.parametrize("options", [{}, {"padding_idx": -1, "max_norm": 1.0}], ids=str)
def test_scripts_saves_and_loads(device, mode, options):
    ours, stock = make_pair(device, mode=mode, **options)
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(ours), file)
    loaded = torch.jit.load(io.BytesIO(file.getvalue()))
    assert "gpuops::embedding_bag" in str(loaded.inlined_graph)
    assert_same_step(loaded, stock, *flat_bags(device))


@pytest.mark.parametrize(
    ("options", "nested"),
    [({"mode": "max"}, False), ({"padding_idx": -1, "max_norm": 1.0}, False), ({}, True)],
    ids=str,
)
def test_compiles_without_a_graph_break(device, options, nested):
    torch.compiler.reset()
    ours, stock = make_pair(device, **options)
    ours.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    inputs = flat_bags(device)
    assert_same_step(ours, stock, *([jagged(*inputs)] if nested else inputs))
