"""opcheck, torch.compile, compiled autograd and autocast. tests/export has the saved forms."""

import pytest
import torch
import torch.nn.functional as F
from support.compare import HALF_DTYPES, assert_same_bits
from support.embedding import (
    ACCUMULATE,
    BACKWARD,
    LOOKUP,
    OPERATORS,
    SMALL,
    SORTED,
    cloned,
    overload,
    run,
    uniform,
)
from support.layouts import transposed

ops = torch.ops.gpuops

OPTIONS = {"padding_idx": 3, "scale_grad_by_freq": True, "row_offset": 2}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Update(torch.nn.Module):
    """Calls all four operators. Nothing that it returns depends on the writes to `table`."""

    def forward(self, table, ids, scale):
        vectors = torch.ops.gpuops.embedding(table, ids, 1) * 2
        dense = torch.ops.gpuops.embedding_backward(vectors, ids, table.shape[0], row_offset=2)
        torch.ops.gpuops.embedding_accumulate_(table, vectors, ids, 1, alpha=-0.25, scale=scale)
        first_rows = torch.arange(ids.shape[0], device=ids.device) // ids.shape[0]
        torch.ops.gpuops.embedding_accumulate_sorted_(table, vectors, first_rows, scale=scale)
        return dense


def update_inputs(device, rows=11, count=30, width=6):
    table, scale = torch.randn(rows, width, device=device), torch.rand([], device=device)
    return table, uniform(rows, count, device), scale


@pytest.mark.parametrize(
    ("op", "options"),
    [
        (LOOKUP, {}),
        (LOOKUP, OPTIONS),
        (BACKWARD, {"dtype": torch.float64}),
        (BACKWARD, OPTIONS),
        (ACCUMULATE, OPTIONS | {"alpha": 0.5}),
        (SORTED, {}),
        (SORTED, {"positions": None}),
    ],
    ids=str,
)
def test_opcheck(device, op, options):
    arguments = SMALL.arguments(op, device) | options
    name = "weight" if op == LOOKUP else "grad"
    arguments[name] = transposed(arguments[name]).detach().requires_grad_("table" not in arguments)
    if "table" in arguments:
        arguments["scale"] = torch.tensor(0.5, device=device)
    assert set(torch.library.opcheck(overload(op), (), arguments).values()) == {"SUCCESS"}


def test_compiled_update_writes_through_a_view(device):
    def update_inner_rows(table, ids, scale):
        return Update()(table[1:-1], ids, scale)

    table, ids, scale = update_inputs(device)
    table = F.pad(table, (0, 0, 1, 1))
    expected = table.clone()
    update_inner_rows(expected, ids, scale)
    torch.compile(update_inner_rows, backend="aot_eager", fullgraph=True)(table, ids, scale)
    assert_same_bits(table, expected)


@pytest.mark.parametrize("options", [{}, OPTIONS], ids=str)
def test_compiled_training_serves_any_size(device, options):
    def loss(weight, ids):
        return ops.embedding(weight, ids, **options).square().sum()

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
    for stance, sizes in [("default", (11, 30, 6)), ("fail_on_recompile", (300, 5000, 9))]:
        weight, ids, _ = update_inputs(device, *sizes)
        weight.requires_grad_()
        with torch.compiler.set_stance(stance):
            (result,) = torch.autograd.grad(compiled(weight, ids), weight)
        assert_same_bits(result, torch.autograd.grad(loss(weight, ids), weight)[0])


@pytest.mark.parametrize(("op", "name"), [(LOOKUP, "weight"), (BACKWARD, "grad")])
def test_compiled_autograd_tells_calls_apart(device, op, name):
    """A graph cached for one call must not be replayed with its ids or options for the next."""
    from torch._dynamo import compiled_autograd

    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for options in [{"padding_idx": 1}, {"padding_idx": 1}, {"padding_idx": 2}, OPTIONS]:
        arguments = SMALL.arguments(op, device, pattern=uniform, **options)
        leaf = arguments[name].requires_grad_()
        result = run(op, arguments)
        cotangent = torch.randn_like(result)
        (expected,) = torch.autograd.grad(result, leaf, cotangent, retain_graph=True)
        with compiled_autograd._enable(compiler):
            result.backward(cotangent)
        assert_same_bits(leaf.grad, expected)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_autocast_casts_nothing_as_with_f_embedding(device, op, dtype):
    arguments = SMALL.arguments(op, device)
    expected = run(op, cloned(arguments))
    with torch.autocast(device, dtype):
        assert_same_bits(run(op, arguments), expected)


def test_compile_keeps_a_float32_grad_dtype(device):
    def sum_of_257_ones(embedding):
        weight = torch.zeros(1, 1, dtype=torch.bfloat16, device=device, requires_grad=True)
        weight.grad_dtype = torch.float32
        embedding(weight, torch.zeros(257, dtype=torch.long, device=device)).sum().backward()
        assert weight.grad.dtype == torch.float32
        return weight.grad.item()

    assert sum_of_257_ones(ops.embedding) == 257
    assert sum_of_257_ones(torch.compile(ops.embedding, backend="aot_eager", fullgraph=True)) == 257
