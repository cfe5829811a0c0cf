"""PyTorch's type promotion."""

import itertools

import pytest
import torch
from support.broadcast import FUNCTIONS, Case, check_each, ops, varied
from support.compare import FLOAT_DTYPES, INDEX_DTYPES, assert_same_bits
from support.execution import capture, forbid_host_sync


@pytest.mark.parametrize("op", ["add", "div", "maximum"])
def test_every_pair_of_dtypes(device, op):
    kinds = list(itertools.product(FLOAT_DTYPES + INDEX_DTYPES, [(), (5,)]))
    for pair in itertools.product(kinds, repeat=2):
        lhs, rhs = (torch.randint(1, 9, shape, device=device).to(dtype) for dtype, shape in pair)
        result, expected = ops.broadcast(lhs, rhs, op), FUNCTIONS[op](lhs, rhs)
        torch.testing.assert_close(result, expected, msg=lambda text, pair=pair: f"{pair}: {text}")


def test_a_0d_tensor_counts_less_and_the_half_types_meet_in_float32(device):
    half = torch.ones(3, dtype=torch.float16, device=device)
    assert ops.broadcast(half, half[0].double(), "add").dtype == torch.float16
    assert ops.broadcast(half, half.bfloat16(), "add").dtype == torch.float32


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_a_0d_factor_is_not_rounded_to_a_half_type(device, dtype):
    x = torch.tensor([2.0**-4, -(2.0**-3)], dtype=torch.float16, device=device)
    on_cpu = torch.tensor(65536, dtype=dtype)
    for op, scale in itertools.product(["mul", "div"], [on_cpu, on_cpu.to(device)]):
        expected = FUNCTIONS[op](x, on_cpu)
        assert expected.isfinite().all()

        def run(x, scale=scale, op=op):
            return ops.broadcast(x, scale, op)

        assert_same_bits(run(x), expected)
        assert_same_bits(torch.func.jvp(run, (x,), (x,))[1], expected)
        assert_same_bits(torch.func.vjp(run, x)[1](x)[0], expected)
        scales = scale.to(device).expand(3)
        assert_same_bits(torch.vmap(run, (None, 0))(x, scales)[1], expected)
    assert ops.broadcast_reduce(x, x, "add", "sum", 0, weight=on_cpu).item() == -8192


def test_each_gradient_has_its_operands_dtype(device):
    cases = [Case((3, 8), (8,)), Case((3, 8), ()), Case((), ())]
    check_each(varied(cases, dtype=list(itertools.permutations(FLOAT_DTYPES, 2))), device)


def test_weight_takes_part(device):
    cases = varied([Case((3, 8), (8,), (1,))], weight=[(3, 1), ()], reduce=["sum", "amax"])
    check_each(varied(cases, dtype=list(itertools.permutations(FLOAT_DTYPES, 3))), device)


def test_an_integer_mask_as_weight(device):
    case = Case((3, 8), (8,), (1,), "sum")
    lhs, rhs = case.operands(device)
    mask = torch.randint(2, (8,), device=device)
    assert_same_bits(case.run(lhs, rhs, mask), case.run(lhs, rhs, mask.float()))


@pytest.mark.cuda
@pytest.mark.parametrize("reduce", [None, "sum"])
def test_a_0d_cpu_tensor_joins_without_a_synchronisation(reduce):
    case = Case((3, 8), (), (1,), reduce, "div", wanted=("lhs",))
    x, scalar = case.operands("cuda")
    expected = case.result_and_gradients([x, scalar])
    on_cpu = scalar.cpu().double()
    with forbid_host_sync():
        results = case.result_and_gradients([x, on_cpu])
    graph, replayed = capture(lambda: case.run(x, on_cpu))
    graph.replay()
    torch.testing.assert_close([*results, replayed], [*expected, expected[0]], rtol=0, atol=0)
    torch.testing.assert_close(case.run(on_cpu, x), case.run(scalar, x), rtol=0, atol=0)

    (gradient,) = torch.autograd.grad(case.run(x, on_cpu.requires_grad_()).sum(), on_cpu)
    (exact,) = torch.autograd.grad(case.eager(x, on_cpu).sum(), on_cpu)
    torch.testing.assert_close(gradient, exact, rtol=1e-5, atol=1e-5)
