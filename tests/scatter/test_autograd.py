"""Both modes, the second order, ties, and what a backward keeps."""

import math
from functools import partial

import pytest
import torch
from support.compare import FLOAT_DTYPES
from support.scatter import REDUCES, reference_propagate, reference_scatter, skewed, uniform
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from torch_ops import propagate, scatter, scatter_softmax, segment_reduce

each_reduce = pytest.mark.parametrize("reduce", REDUCES)


def leaf(device, *shape):
    return torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)


def check_derivatives(function, *leaves):
    assert gradcheck(function, leaves, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(function, leaves, check_fwd_over_rev=True, fast_mode=True)


@each_reduce
@pytest.mark.parametrize("dim", [0, -1])
def test_scatter_and_segments(device, reduce, dim):
    index, offsets = uniform(4, 6, device), torch.tensor([1, 3, 3, 5], device=device)
    src = leaf(device, 6, 2, 6)
    check_derivatives(lambda x: scatter(x, index, 5, reduce, dim=dim), src)
    check_derivatives(lambda x: segment_reduce(x, offsets, reduce, dim=dim), src)


@pytest.mark.parametrize("dim", [0, 1])
def test_softmax(device, dim):
    index = uniform(3, 6, device)
    check_derivatives(lambda x: scatter_softmax(x, index, 4, dim=dim), leaf(device, 6, 6))


@each_reduce
@pytest.mark.parametrize("heads", [[], [2]])
def test_propagate_between_sides_of_different_sizes(device, reduce, heads):
    source, target = uniform(4, 15, device), uniform(6, 15, device)
    check_derivatives(
        lambda x, weight: propagate(x, source, target, 7, reduce, weight=weight),
        leaf(device, 5, 2, 3),
        leaf(device, 15, *heads),
    )


@pytest.mark.parametrize(("reduce", "sign"), [("amax", 1), ("amin", -1)])
def test_ties_share_a_gradient(device, reduce, sign):
    for values, wanted in [([5, 5, 1], [0.5, 0.5, 0]), ([0, 0, -1], [0.5, 0.5, 0])]:
        src = (sign * torch.tensor(values, device=device).float()).requires_grad_()
        scatter(src, uniform(1, 3, device), 2, reduce).sum().backward()
        assert src.grad.tolist() == wanted


def test_a_loser_gets_nothing_even_of_an_infinite_gradient(device):
    x = torch.tensor([2.0, -math.inf, math.nan, 1], device=device, requires_grad=True)
    weight = torch.ones(4, device=device, requires_grad=True)
    source = torch.arange(4, device=device)
    out = propagate(x, source, source // 2, 2, "amax", weight=weight)
    out.backward(torch.tensor([math.inf, 1], device=device))
    assert x.grad.tolist() == [math.inf, 0, 1, 0]
    assert weight.grad[1::2].tolist() == [0, 0]


def test_more_ties_than_a_half_can_count(device):
    src = torch.ones(70_000, dtype=torch.float16, device=device, requires_grad=True)
    out = scatter(src, uniform(1, len(src), device), 1, "amax")
    out.backward(torch.full_like(out, 35_008))
    assert (src.grad == 0.5).all()


@each_reduce
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("width", [3, 16])
def test_gradients_among_many_ties(device, reduce, dtype, width):
    """Small integers, so that every message is exact in each dtype."""
    source, target = skewed(30, 600, device), skewed(40, 600, device)
    x, weight, grad = (
        torch.randint(-3, 4, shape).to(device, dtype)
        for shape in ([30, 2, width], [600, 2], [40, 2, width])
    )

    def gradients(function, *inputs):
        return torch.func.vjp(function, *inputs)[1](grad.to(inputs[0].dtype))

    def of_edges(function):
        return lambda x, weight: function(x, source, target, 40, reduce, weight=weight)

    def of_rows(function):
        return partial(function, index=target, size=40, reduce=reduce)

    actual = gradients(of_edges(propagate), x, weight) + gradients(of_rows(scatter), x[source])
    exact = gradients(of_edges(reference_propagate), x.double(), weight.double())
    exact += gradients(of_rows(reference_scatter), x[source].double())
    assert_close(actual, tuple(each.to(dtype) for each in exact))


@each_reduce
def test_no_message_is_saved(device, reduce):
    x, weight = leaf(device, 10, 8), leaf(device, 500)
    index, sizes = uniform(10, 500, device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), lambda x: x):
        propagate(x, index, index, 10, reduce, weight=weight)
        scatter(x[:1].expand(500, 8), index, 10, "mean")
    assert max(sizes) == 500
