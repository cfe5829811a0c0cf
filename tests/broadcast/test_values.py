"""Results and gradients against float64, for every option."""

import pytest
import torch
from support.broadcast import (
    FOLDS,
    FUNCTIONS,
    OPS,
    REDUCERS,
    Case,
    assert_each,
    check_each,
    every_op,
    ops,
    pairwise,
    varied,
)
from support.compare import (
    FLOAT_DTYPES,
    HALF_DTYPES,
    INDEX_DTYPES,
    assert_rounded_once,
    assert_same_bits,
    summation_slack,
)
from support.layouts import LAYOUTS


@every_op
def test_broadcast(device, op):
    shapes = [((), ()), ((5,), ()), ((1,), (1, 1)), ((3, 1, 8), (4, 1)), ((6, 7), (6, 7))]
    check_each(varied([Case(*pair, op=op) for pair in shapes], dtype=FLOAT_DTYPES), device)


@every_op
def test_every_reducer_with_and_without_weight(device, op):
    cases = [Case((3, 1, 9), (4, 9), (2,), op=op)]
    check_each(varied(cases, reduce=REDUCERS, weight=[None, (4, 1)], dtype=FLOAT_DTYPES), device)


def test_every_choice_of_dims(device):
    dims = [(0,), (1,), (-1,), (0, 1), (2, 0), (-2, 2), (0, 1, 2)]
    cases = [Case((3, 1, 5), (4, 5), op="sub", weight=(3, 4, 1))]
    check_each(varied(cases, dims=dims, reduce=REDUCERS, keepdim=[False, True]), device)


def test_no_dims_means_all_and_one_may_be_an_int(device):
    lhs, rhs = Case((3, 1), (4,)).operands(device)
    for reduce in FOLDS:
        call = lambda dim: ops.broadcast_reduce(lhs, rhs, "add", reduce, dim)  # noqa: B023, E731
        assert_same_bits(call([]), call([0, 1]))
        assert_same_bits(call(1), call([1]))


def test_weight_may_widen_the_shape(device):
    cases = [Case((5,), (), weight=(3, 1), op="abs_diff")]
    check_each(varied(cases, dims=[(0,), (1,)], reduce=REDUCERS), device)


def test_one_term_for_each_result(device):
    cases = [Case((), (), (0,)), Case((), (), (-1,), weight=()), Case((5, 1), (1,), (1,))]
    check_each(varied(cases, reduce=REDUCERS, keepdim=[False, True]), device)


def test_empty_operands(device):
    no_outputs = varied([Case((0, 1, 3), (4, 3), (2,))], reduce=[None, *REDUCERS])
    no_terms = varied([Case((2, 1, 0), (4, 1), (2,))], reduce=[None, "sum", "mean", "logsumexp"])
    check_each(no_outputs + no_terms, device)


@every_op
def test_only_some_gradients(device, op):
    """A backward skips the operands that the wanted gradients do not need."""
    plain = [Case((6, 8), (8,), op=op), pairwise(17, 16, 18, op=op)]
    weighted = varied([Case((6, 8), (8,), (1,), op=op, weight=(6, 1))], reduce=["mean", "amin"])
    cases = varied(plain + weighted, wanted=[("lhs",), ("rhs",)])
    check_each(cases + varied(weighted, wanted=[("weight",), ("rhs", "weight")]), device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, layout):
    cases = [Case((3, 4, 8), (4, 8)), Case((3, 1, 8), (3, 4, 1), op="div")]
    cases += varied([Case((3, 4, 8), (4, 8), weight=(3, 1, 8))], dims=[(0,), (2,)], reduce=REDUCERS)
    check_each(varied(cases, layout=[layout], dtype=[torch.bfloat16, torch.float32]), device)


@every_op
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_broadcast_has_the_bits_of_pytorch_rounding_once(device, op, dtype):
    lhs, rhs = (torch.randn(shape, device=device).to(dtype) for shape in [(70, 1, 33), (5, 33)])
    wide = torch.promote_types(dtype, torch.float32)
    expected = FUNCTIONS[op](lhs.to(wide), rhs.to(wide)).to(dtype)
    assert_same_bits(ops.broadcast(lhs, rhs, op), expected)


@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_integers(device, dtype):
    def test(case):
        # Past what a float holds. Products wrap.
        limit = torch.iinfo(dtype).max // 2
        lhs, rhs = (torch.randint(-limit, limit, s, dtype=dtype) for s in case.shapes)
        result = case.run(case.layout(lhs.to(device)), case.layout(rhs.to(device)))
        expected = case.eager(case.layout(lhs), case.layout(rhs))
        torch.testing.assert_close(result.cpu(), expected)

    assert_each(varied([Case((9, 8), (8,)), Case((9, 1), (7,))], op=OPS, layout=LAYOUTS), test)


@pytest.mark.parametrize("dtype", HALF_DTYPES)
def test_half_types_accumulate_in_float32(device, dtype):
    ones = torch.ones(5000, 3, dtype=dtype, device=device)
    scale = ones[0].clone().requires_grad_()
    expected = torch.full_like(scale, 5000)
    assert_same_bits(ops.broadcast_reduce(ones, scale, "mul", "sum", 0), expected)
    assert_same_bits(
        torch.autograd.grad(ops.broadcast(ones, scale, "mul"), scale, ones)[0], expected
    )


def test_float16_terms_may_exceed_float16(device):
    x = torch.tensor([300.0, 0.0, 0.0, 0.0], dtype=torch.float16, device=device)
    assert ops.broadcast_reduce(x, x, "mul", "mean", 0) == torch.tensor(22_500).half()


def test_long_sums_do_not_drift(device):
    """Adding 0.1 in turn would be a percent off."""
    length = 2**20 + 3
    x = torch.full([length, 2], 0.1, device=device)
    one = torch.ones(2, device=device, requires_grad=True)
    exact = x.double().sum(0)
    slack = summation_slack(exact, torch.tensor(length), torch.float32)
    assert_rounded_once(ops.broadcast_reduce(x, one, "mul", "sum", 0), exact, slack)
    (gradient,) = torch.autograd.grad(ops.broadcast(x, one, "add"), one, x)
    assert_rounded_once(gradient, exact, slack)
