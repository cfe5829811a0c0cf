"""opcheck, torch.compile, compiled autograd and autocast. tests/export has the saved forms."""

import pytest
import torch
from support.compare import HALF_DTYPES, assert_same_bits, assert_same_results, tensors_of
from support.layouts import transposed
from support.reduce import (
    every_fold,
    every_operator,
    ops,
    run,
    values_of,
)
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Statistics(torch.nn.Module):
    """Calls every operator. Nothing that it returns depends on the write to `total`."""

    def forward(self, x, total):
        torch.ops.gpuops.reduce_accumulate_(total, x.detach(), "mean", map="abs")
        largest, where_largest = torch.ops.gpuops.max(x, 1)
        smallest, where_smallest = torch.ops.gpuops.min(x, 0, True)
        values = [
            torch.ops.gpuops.sum(x, [0, 2]),
            torch.ops.gpuops.mean(x, [-1], True, dtype=torch.float64),
            torch.ops.gpuops.prod(x, [1]),
            torch.ops.gpuops.amax(x),
            torch.ops.gpuops.amin(x, [0]),
            torch.ops.gpuops.logsumexp(x, [1, 2]),
            torch.ops.gpuops.max(x),
            torch.ops.gpuops.min(x),
            torch.ops.gpuops.reduce(x, "mean", [2], map="square", splits=2),
            largest,
            smallest,
        ]
        indices = [torch.ops.gpuops.argmax(x), torch.ops.gpuops.argmin(x, 2)]
        return values + indices + [where_largest, where_smallest]


def inputs(device, shape=(3, 4, 5)):
    return torch.randn(shape, device=device), torch.randn(shape[-1], device=device)


CALLS = {
    "sum": (ops.sum.default, ([0, 2],), {"dtype": torch.float64}),
    "mean": (ops.mean.default, (), {}),
    "prod": (ops.prod.default, ([0, -1], True), {}),
    "amax": (ops.amax.default, ([1],), {}),
    "amin": (ops.amin.default, ([], True), {}),
    "logsumexp": (ops.logsumexp.default, ([-1],), {}),
    "max": (ops.max.default, (), {}),
    "min": (ops.min.default, (), {}),
    "max.dim": (ops.max.dim, (1,), {}),
    "min.dim": (ops.min.dim, (-1, True), {}),
    "argmax": (ops.argmax.default, (), {}),
    "argmin": (ops.argmin.default, (0, True), {}),
    "reduce": (ops.reduce.default, ("amax", [1]), {"map": "abs", "splits": 3}),
}


@pytest.mark.parametrize("op", CALLS)
def test_opcheck(device, op):
    overload, arguments, options = CALLS[op]
    x = transposed(torch.randn(3, 4, 5, device=device)).detach().requires_grad_()
    assert set(torch.library.opcheck(overload, (x, *arguments), options).values()) == {"SUCCESS"}


def test_opcheck_in_place(device):
    x, total = inputs(device)
    outcomes = torch.library.opcheck(ops.reduce_accumulate_.default, (total, x.half(), "amax"))
    assert set(outcomes.values()) == {"SUCCESS"}


def test_compiled_accumulation_writes_through_a_view(device):
    def accumulate(matrix, x):
        ops.reduce_accumulate_(matrix[1:, 2], x)

    x, matrix = torch.randn(3, 4, device=device), torch.randn(5, 6, device=device)
    expected = matrix.clone()
    accumulate(expected, x)
    torch.compile(accumulate, backend="aot_eager", fullgraph=True)(matrix, x)
    assert_same_bits(matrix, expected)


def test_compiled_training_serves_any_size(device):
    def loss(x, total):
        return sum(result.sum() for result in Statistics()(x, total) if result.is_floating_point())

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
    for stance, shape in [("default", (3, 4, 5)), ("fail_on_recompile", (7, 6, 90))]:
        x, total = inputs(device, shape)
        x.requires_grad_()
        with torch.compiler.set_stance(stance):
            result = torch.autograd.grad(compiled(x, total), x)
        assert_close(result, torch.autograd.grad(loss(x, total), x))


@pytest.mark.parametrize(
    "calls",
    [
        [("sum", 0, {}), ("sum", 1, {}), ("mean", 1, {})],
        [("amax", 0, {}), ("amax", 0, {"map": "abs"}), ("logsumexp", 0, {"map": "abs"})],
        [("prod", 0, {}), ("prod", 1, {})],
        [("max.dim", 0, {}), ("max.dim", 0, {}), ("min.dim", 1, {})],
    ],
    ids=lambda calls: calls[0][0],
)
def test_compiled_autograd_tells_calls_apart(device, calls):
    """A graph cached for one call must not be replayed with its data or options for the next."""
    from torch._dynamo import compiled_autograd

    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    for op, dim, options in calls:
        x = torch.randn(4, 4, device=device, requires_grad=True)
        result = values_of(run(op, x, (dim,), **options))
        cotangent = torch.randn_like(result)
        (expected,) = torch.autograd.grad(result, x, cotangent, retain_graph=True)
        with compiled_autograd._enable(compiler):
            result.backward(cotangent)
        assert_close(x.grad, expected)


@every_operator
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_autocast_gives_the_namesakes_dtype(device, op, dtype):
    for input_dtype in (dtype, torch.float32, torch.float64, torch.int32):
        if op == "mean" and input_dtype == torch.int32:
            continue
        x = (3 * torch.rand(7, device=device)).to(input_dtype)
        with torch.autocast(device, dtype):
            result = run(op, x, (0,))
            # On no elements, PyTorch's product has no kernel to compile.
            theirs = x[:0].prod(0) if op == "prod" else run(op, x, (0,), namespace=torch)
        assert [y.dtype for y in tensors_of(result)] == [y.dtype for y in tensors_of(theirs)]
        is_widened = input_dtype == dtype and values_of(result).dtype == torch.float32
        assert_same_results(result, run(op, x.float() if is_widened else x, (0,)))


@every_fold
def test_autocast_treats_reduce_as_its_op(device, op):
    x = torch.rand(7, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        assert_same_bits(ops.reduce(x, op), getattr(ops, op)(x))


def test_autocast_leaves_a_given_dtype_and_an_accumulation_alone(device):
    x, out = torch.ones(3, 4, device=device).bfloat16(), torch.ones(4, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        assert_same_bits(ops.sum(x, 0, dtype=x.dtype), 3 * out)
        ops.reduce_accumulate_(out, x)
    assert out.tolist() == [4] * 4
