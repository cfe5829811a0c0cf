"""Backward, double backward and forward mode."""

import pytest
import torch
from support.bags import (
    ACCUMULATE,
    BACKWARD,
    CALLS,
    DOTS,
    MAX,
    POOL,
    bags_of,
    check,
    every_mode,
    make_arguments,
    run,
    small_arguments,
)
from support.compare import FLOAT_DTYPES, HALF_DTYPES, assert_same_bits
from support.embedding import takes, uniform
from support.schemas import overload
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

ROWS, WIDTH = 5, 2
DIFFERENTIABLE = ("weight", "grad", "per_sample_weights")


def tiny_arguments(op, mode, device, form="last offset", **options):
    bags = bags_of([3, 0, 4], ROWS, device, uniform, left_over=2)
    if form == "2-d":
        bags = {"indices": uniform(ROWS, 6, device).view(2, 3)}
    return make_arguments(op, bags, ROWS, WIDTH, torch.float64, mode, **options)


def as_function(op, arguments):
    """`op` as a function of its floating-point arguments, and those."""
    names = [name for name in DIFFERENTIABLE if name in arguments]

    def function(*inputs):
        return run(op, arguments | dict(zip(names, inputs, strict=True)))

    return function, tuple(arguments[name].requires_grad_() for name in names)


def backward_of(arguments, grad):
    """Arguments with which the backward operator gives the gradient of this forward call."""
    backward = {name: x for name, x in arguments.items() if takes(BACKWARD, name)}
    if arguments["mode"] == "max":
        forward = {name: x for name, x in arguments.items() if takes(MAX, name)}
        backward["max_positions"] = overload(MAX)(**forward)[1]
    return backward | {"grad": grad, "num_rows": len(arguments["weight"])}


@pytest.mark.parametrize(("op", "mode"), [call for call in CALLS if call[0] != ACCUMULATE])
@pytest.mark.parametrize(("form", "padding_idx"), [("last offset", 1), ("2-d", None)])
def test_gradcheck(device, op, mode, form, padding_idx):
    function, inputs = as_function(
        op, tiny_arguments(op, mode, device, form, padding_idx=padding_idx)
    )
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


@pytest.mark.parametrize("mode", ["sum", "weighted", "mean"])
def test_gradcheck_of_the_backward_by_frequency(device, mode):
    arguments = tiny_arguments(BACKWARD, mode, device, padding_idx=1, scale_grad_by_freq=True)
    function, inputs = as_function(BACKWARD, arguments)
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


@pytest.mark.parametrize("mode", ["sum", "weighted", "mean"])
def test_only_the_gradient_is_divided_by_frequency(device, mode):
    """With this option the gradient is deliberately not the derivative."""
    arguments = tiny_arguments(POOL, mode, device, padding_idx=1, scale_grad_by_freq=True)
    weight = arguments["weight"]
    tangent = torch.randn_like(weight)
    with forward_ad.dual_level():
        dual = run(POOL, arguments | {"weight": forward_ad.make_dual(weight, tangent)})
        result = forward_ad.unpack_dual(dual).tangent
    assert_close(result, run(POOL, arguments | {"weight": tangent}))
    assert gradgradcheck(*as_function(POOL, arguments), check_fwd_over_rev=True)


@every_mode
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_gradients_are_the_backward_operators(device, mode, dtype):
    arguments = small_arguments(POOL, mode, device, dtype, padding_idx=3)
    function, inputs = as_function(POOL, arguments)
    result = function(*inputs)
    grad = torch.randn_like(result)
    result.backward(grad)
    assert_same_bits(inputs[0].grad, check(BACKWARD, backward_of(arguments, grad)))
    if mode == "weighted":
        dots = {name: x for name, x in arguments.items() if takes(DOTS, name)}
        assert_same_bits(inputs[1].grad, check(DOTS, dots | {"grad": grad}))


@every_mode
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_float32_grad_dtype_gets_the_unrounded_sum(device, mode, dtype):
    arguments = small_arguments(POOL, mode, device, dtype)
    weight = arguments["weight"].requires_grad_()
    weight.grad_dtype = torch.float32
    result = run(POOL, arguments)
    grad = torch.randn_like(result)
    result.backward(grad)
    expected = check(BACKWARD, backward_of(arguments, grad) | {"dtype": torch.float32})
    assert_same_bits(weight.grad, expected)


@every_mode
def test_weight_and_result_may_change_before_the_backward(device, mode):
    arguments = small_arguments(POOL, mode, device)
    weight = arguments["weight"].requires_grad_()
    result = run(POOL, arguments).mul_(2)
    grad = torch.randn_like(result)
    expected = check(BACKWARD, backward_of(arguments, 2 * grad))
    with torch.no_grad():
        weight.zero_()
    result.backward(grad)
    assert_same_bits(weight.grad, expected)


@pytest.mark.parametrize("name", ["indices", "offsets", "weight", "per_sample_weights"])
def test_saved_tensor_that_changed_is_noticed(device, name):
    arguments = small_arguments(POOL, "weighted", device)
    function, inputs = as_function(POOL, arguments)
    result = function(*inputs)
    with torch.no_grad():
        arguments[name].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("mode", ["weighted", "mean"])
def test_sparse_gradient_can_be_differentiated(device, mode):
    arguments = tiny_arguments(POOL, mode, device, padding_idx=1)
    weight = arguments["weight"].requires_grad_()

    def second_derivative(sparse):
        loss = run(POOL, arguments | {"sparse": sparse}).sin().sum()
        (first,) = torch.autograd.grad(loss, weight, create_graph=True)
        assert first.is_sparse == sparse
        return torch.autograd.grad(first.to_dense().square().sum(), weight)[0].to_dense()

    assert_close(second_derivative(sparse=True), second_derivative(sparse=False))
