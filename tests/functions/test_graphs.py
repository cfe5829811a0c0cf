"""The functions compile whole, export, and capture in a CUDA graph."""

import io
import re
from inspect import getsource

import numpy as np
import pytest
import torch
from support.compare import assert_same_bits
from support.execution import capture, forbid_host_sync
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils._pytree import tree_flatten

import torch_ops
from torch_ops._interop.schemas import all_operators


def with_tensors(x, ids):
    keys, values, total = x.clone(), x.clone(), x[0].clone()
    torch_ops.sort_(keys, 0)
    torch_ops.sort_by_key_(keys, values)
    torch_ops.reduce_accumulate_(total, x)
    return (
        (keys, values, total),
        torch_ops.embedding(x, ids),
        torch_ops.embedding_backward(x, ids, 5),
        torch_ops.embedding_bag(x, ids[None]),
        torch_ops.embedding_bag_max(x, ids[None]),
        torch_ops.embedding_bag_backward(x[:1], ids[None], None, 5),
        (torch_ops.scatter(x, ids, 5), torch_ops.scatter_softmax(x, ids, 5)),
        (torch_ops.segment_reduce(x, ids), torch_ops.propagate(x, ids, ids, 5, weight=x[:, 0])),
        (torch_ops.sum(x, 0), torch_ops.mean(x, (0, 1)), torch_ops.prod(x)),
        (torch_ops.amax(x, 0), torch_ops.amin(x), torch_ops.logsumexp(x, 1)),
        (torch_ops.max(x), torch_ops.max(x, 0), torch_ops.min(x), torch_ops.min(x, 1).indices),
        (torch_ops.argmax(x), torch_ops.argmin(x, 0), torch_ops.reduce(x, "sum", map="abs")),
        (torch_ops.sort(x), torch_ops.sort_by_key(x, x)),
        (torch_ops.topk(x, 2), torch_ops.nearest(x, x, 2)),
        (torch_ops.multi_dot([x], [x]), torch_ops.multi_mm([x], [x.T])),
    )


def with_a_number(x, ids, number):
    out, total, w_in, w_out = x.clone(), x[0].clone(), x.clone(), x.clone()
    torch_ops.embedding_accumulate_(out, x, ids, alpha=number)
    torch_ops.embedding_accumulate_sorted_(out, x, ids, alpha=-1, scale=number)
    torch_ops.embedding_bag_accumulate_(out, x[:1], ids[None], alpha=number, scale=ids[1].float())
    torch_ops.broadcast_accumulate_(out, x, number, "mul")
    torch_ops.broadcast_reduce_accumulate_(total, x, x, "mul", "sum", weight=number)
    torch_ops.multi_axpy_([out], [x], number)
    offsets = ids[::2]  # A single example, whose bits no other can change.
    return (
        torch_ops.word2vec_step_(w_in, w_out, ids[:2], offsets, ids[:2], x[0, :2], offsets, number),
        (out, total, w_in, w_out),
        torch_ops.broadcast(number, x.double(), "sub"),
        torch_ops.broadcast(x[0, 0], number, "mul"),
        torch_ops.broadcast(ids, number, "mul"),
        torch_ops.broadcast_reduce(x, number, "abs_diff", "sum", -1, weight=number),
    )


class EveryFunction(torch.nn.Module):
    def forward(self, x, ids):
        return with_tensors(x, ids), with_a_number(x, ids, 0.1)


def arguments(device):
    return torch.randn(3, 4, device=device), torch.arange(3, device=device)


def assert_same_tree(actual, expected):
    (actual_leaves, actual_tree), (leaves, tree) = tree_flatten(actual), tree_flatten(expected)
    assert actual_tree == tree
    for pair in zip(actual_leaves, leaves, strict=True):
        assert_same_bits(*pair)


@pytest.fixture(autouse=True)
def no_earlier_compilations():
    torch.compiler.reset()


def test_every_function_is_called_here():
    called = re.findall(r"torch_ops\.(\w+)\(", getsource(with_tensors) + getsource(with_a_number))
    names = {each.overloadpacket.__name__ for each in all_operators()}
    assert set(called) == {name for name in names if not name.startswith("_")}


def test_compiled(device):
    model, given = EveryFunction(), arguments(device)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_tree(compiled(*given), model(*given))


@pytest.mark.parametrize(
    "numbers",
    [(0.1, 0.2, 0.3, -0.7, 0.01), (2, 3, 4, 5, 6)],
    ids=["floats", "ints"],
)
def test_a_changing_number_recompiles_once(device, numbers):
    counter, given = CompileCounterWithBackend("aot_eager"), arguments(device)
    compiled = torch.compile(with_a_number, backend=counter, fullgraph=True)
    for number in numbers:
        assert_same_tree(compiled(*given, number), with_a_number(*given, number))
    assert counter.frame_count == 2


@pytest.mark.parametrize("number", [float, np.float64])
@pytest.mark.parametrize("varying", ["alpha", "scale"])
def test_either_factor_of_an_update_may_change(device, varying, number):
    def update(table, value):
        factors = {"alpha": -0.5, "scale": 2} | {varying: value}
        torch_ops.embedding_accumulate_(table, grad, ids, **factors)
        return table

    grad, ids = torch.ones(3, 2, device=device), torch.arange(3, device=device)
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(update, backend=counter, fullgraph=True)
    for value in map(number, [0.25, 0.5, 3, 4.5]):
        assert torch.equal(compiled(grad.clone(), value), update(grad.clone(), value))
    assert counter.frame_count <= 2


def test_fx_traces_named_results():
    def extremes(x):
        return torch_ops.sort(x).indices, torch_ops.max(x, 0).values

    x = torch.randn(4, 3)
    assert_same_tree(torch.fx.symbolic_trace(extremes)(x), extremes(x))


@pytest.mark.torch_internals
def test_exported_and_saved(device):
    model, file = EveryFunction(), io.BytesIO()
    torch.export.save(torch.export.export(model, arguments(device)), file)
    file.seek(0)
    given = arguments(device)
    assert_same_tree(torch.export.load(file).module()(*given), model(*given))


def test_export_takes_a_dynamic_size_as_a_number():
    class Averages(torch.nn.Module):
        def forward(self, x, ids):
            table = torch.zeros_like(x)
            torch_ops.embedding_accumulate_(table, x, ids, alpha=1 / x.size(0))
            return table, torch_ops.broadcast(x, x.size(0), "div")

    rows = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(Averages(), arguments("cpu"), dynamic_shapes=(rows, rows))
    given = torch.randn(7, 4), torch.arange(7)
    assert_same_tree(program.module()(*given), Averages()(*given))


@pytest.mark.cuda
def test_captured_and_replayed_with_new_data():
    model, (x, ids) = EveryFunction(), arguments("cuda")
    with forbid_host_sync():
        model(x, ids)
    graph, result = capture(lambda: model(x, ids))
    x.normal_()
    graph.replay()
    assert_same_tree(result, model(x, ids))
