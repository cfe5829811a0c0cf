"""A patched table has the stock one's tangents and second derivatives."""

import pytest
import torch
from patch.layers import IDS, with_patched_copy
from torch import func, nn
from torch.autograd import forward_ad
from torch.testing import assert_close

every_option = pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding_idx": 1},
        {"scale_grad_by_freq": True},
        {"padding_idx": 9, "scale_grad_by_freq": True},
    ],
    ids=str,
)


def assert_same(derivative, device, options):
    """Compare `derivative(look_up, weight, direction)` of a stock and a patched embedding."""
    weight, direction = torch.randn(2, 10, 3, dtype=torch.float64, device=device)

    def of(table):
        def look_up(weight):
            return func.functional_call(table, {"weight": weight}, IDS.to(device))

        return derivative(look_up, weight, direction)

    stock, patched = with_patched_copy(nn.Embedding(10, 3, device=device, **options))
    assert_close(of(patched), of(stock))


@every_option
def test_jvp(device, options):
    assert_same(lambda f, weight, tangent: func.jvp(f, (weight,), (tangent,)), device, options)


@every_option
def test_dual_tensors(device, options):
    def tangent_of(look_up, weight, tangent):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(look_up(forward_ad.make_dual(weight, tangent))).tangent

    assert_same(tangent_of, device, options)


@every_option
def test_double_backward(device, options):
    def second_derivative(look_up, weight, direction):
        weight = weight.clone().requires_grad_()
        (first,) = torch.autograd.grad(look_up(weight).pow(3).sum(), weight, create_graph=True)
        return first, torch.autograd.grad(first, weight, direction)

    assert_same(second_derivative, device, options)


@every_option
def test_forward_over_reverse(device, options):
    def hessian_times(look_up, weight, direction):
        return func.jvp(func.grad(lambda w: look_up(w).pow(3).sum()), (weight,), (direction,))

    assert_same(hessian_times, device, options)


@pytest.mark.parametrize("mode", ["sum", "mean"])
@every_option
def test_tangent_of_a_bag_is_the_bag_of_the_tangent(device, mode, options):
    stock, patched = with_patched_copy(nn.EmbeddingBag(10, 3, mode=mode, device=device, **options))
    ids, (weight, tangent) = IDS.to(device), torch.randn(2, 10, 3, device=device)
    _, actual = func.jvp(
        lambda w: func.functional_call(patched, {"weight": w}, ids), (weight,), (tangent,)
    )
    # PyTorch's bag has no forward mode, but it is linear in the table.
    assert_close(actual, func.functional_call(stock, {"weight": tangent}, ids))
