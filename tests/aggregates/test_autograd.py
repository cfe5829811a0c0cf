"""Backward, double backward and forward mode of multi_dot and multi_mm."""

import pytest
import torch
from support.aggregates import MM
from support.aggregates_functions import differentiable, loss_of, operands, ours, pytorchs
from torch.autograd import gradcheck, gradgradcheck
from torch.func import jvp
from torch.testing import assert_close


@differentiable
def test_gradcheck(device, op):
    xs = [x.requires_grad_() for x in operands(op, device)]
    assert gradcheck(ours(op), xs, check_forward_ad=True)
    assert gradgradcheck(ours(op), xs, check_fwd_over_rev=True, fast_mode=True)


@differentiable
def test_only_some_operands_need_a_gradient(device, op):
    xs = operands(op, device)

    def derivatives(call, place):
        def of_one(x):
            return loss_of(call(op))(*xs[:place], x, *xs[place + 1 :])

        x = xs[place].contiguous()
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(of_one(leaf), leaf), jvp(of_one, (x,), (x.cos(),))

    for place in (0, 3, 4):
        assert_close(derivatives(ours, place), derivatives(pytorchs, place))


@differentiable
def test_one_tensor_in_several_places(device, op):
    x = torch.randn(2, 2, dtype=torch.float64, device=device, requires_grad=True)
    assert gradcheck(lambda x: ours(op)(x, x, x, x.T), x, check_forward_ad=True)


@differentiable
def test_half_gradients(device, op):
    xs = [x.round().requires_grad_() for x in operands(op, device, torch.bfloat16)]
    gradients = [
        torch.autograd.grad(sum(result.sum() for result in call(op)(*xs)), xs)
        for call in (ours, pytorchs)
    ]
    assert_close(*gradients, rtol=0, atol=0)


def test_a_product_may_be_changed_in_place(device):
    xs = [x.requires_grad_() for x in operands(MM, device)]
    gradients = []
    for call in (ours, pytorchs):
        first, *_, last = call(MM)(*xs)
        gradients.append(torch.autograd.grad(last.square().sum() + first.mul_(3).sum(), xs[::4]))
    assert_close(*gradients)


@differentiable
def test_a_changed_operand_is_noticed(device, op):
    xs = operands(op, device)
    loss = loss_of(ours(op))(xs[0].requires_grad_(), *xs[1:])
    xs[4].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
