"""Backward, double backward and forward mode."""

import pytest
import torch
from support.compare import HALF_DTYPES, assert_rounded_once, tensors_of
from support.layouts import transposed
from support.reduce import (
    DIFFERENTIABLE,
    FOLDS,
    MAPS,
    TAKE_DTYPE,
    WITH_INDICES,
    can_reduce,
    every_fold,
    ops,
    run,
    usual_dims,
    values_of,
)
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

inf, nan = torch.inf, torch.nan
every_differentiable = pytest.mark.parametrize("op", DIFFERENTIABLE)


def doubles(device, *shape):
    return torch.randn(shape, dtype=torch.float64, device=device)


def assert_derivatives_are_right(function, x):
    x = x.detach().requires_grad_()
    assert gradcheck(function, x, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


def gradient(function, x, cotangent=None):
    x = x.detach().requires_grad_()
    result = values_of(function(x))
    cotangent = torch.ones_like(result) if cotangent is None else cotangent
    return torch.autograd.grad(result, x, cotangent)[0]


def tangent(function, x, direction):
    with forward_ad.dual_level():
        result = values_of(function(forward_ad.make_dual(x, direction)))
        return forward_ad.unpack_dual(result).tangent


@every_differentiable
@pytest.mark.parametrize("keepdim", [False, True])
def test_derivatives_against_finite_differences(device, op, keepdim):
    x = transposed(doubles(device, 2, 3, 4))
    for dims in [(-2,), (2, 0), (0, 1, 2)]:
        if can_reduce(op, 3, dims):
            assert_derivatives_are_right(
                lambda x, dims=dims: values_of(run(op, x, dims, keepdim)), x
            )


@every_fold
@pytest.mark.parametrize("map", MAPS)
def test_derivatives_of_reduce(device, op, map):
    x = doubles(device, 2, 3, 2)
    assert_derivatives_are_right(lambda x: ops.reduce(x, op, [0, 2], map=map, splits=2), x)


@every_differentiable
def test_derivatives_of_a_0d_tensor(device, op):
    assert_derivatives_are_right(lambda x: values_of(run(op, x, (0,))), doubles(device))


@pytest.mark.parametrize("op", [*FOLDS, "max.dim"])
def test_gradients_of_empty_tensors(device, op):
    has_identity = op in ("sum", "mean", "prod", "logsumexp")
    for shape in [(0, 3), (3, 0)] if has_identity else [(0, 3)]:
        assert gradient(lambda x: run(op, x, (1,)), doubles(device, *shape)).shape == shape


@pytest.mark.parametrize("map", ["identity", "square"])
def test_derivatives_of_prod_at_zeros(device, map):
    x = torch.tensor([[2, 0, 3], [0, 5, 0], [0, 0, 0], [1, 2, 3]], device=device).double()
    assert_derivatives_are_right(lambda x: ops.reduce(x, "prod", 1, map=map), x)


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("prod", [2, 0, 3], [0, 6, 0]),
        ("prod", [inf, 2], [2, inf]),
        ("prod", [1e-30, 1e-30, 1], [1e-30, 1e-30, 0]),
        ("amax", [1, 3, 3], [0, 0.5, 0.5]),
        ("amin", [1, 1, 3], [0.5, 0.5, 0]),
        ("max", [1, 3, 3], [0, 0.5, 0.5]),
        ("min", [1, 1, 3], [0.5, 0.5, 0]),
        ("max", [1, nan, nan], [0, 0.5, 0.5]),
        ("max.dim", [1, 3, 3], [0, 1, 0]),
        ("min.dim", [1, 1, 3], [1, 0, 0]),
        ("max.dim", [1, nan, nan], [0, 1, 0]),
        ("logsumexp", [-inf, 7, -inf], [0, 1, 0]),
    ],
    ids=str,
)
def test_gradients_that_are_easy_to_get_wrong(device, op, x, expected):
    x = torch.tensor(x, dtype=torch.float32, device=device)
    result = gradient(lambda x: run(op, x, (0,)), x)
    assert result.tolist() == x.new_tensor(expected).tolist()


@pytest.mark.parametrize("op", [op for op in DIFFERENTIABLE if op != "prod"])
def test_both_modes_treat_ties_as_pytorch_does(device, op):
    x, direction = doubles(device, 4, 5, 6).sign(), doubles(device, 4, 5, 6)

    def ours(x):
        return run(op, x, usual_dims(op, 3))

    def theirs(x):
        return run(op, x, usual_dims(op, 3), namespace=torch)

    cotangent = torch.randn_like(values_of(theirs(x)))
    assert_close(gradient(ours, x, cotangent), gradient(theirs, x, cotangent))
    assert_close(tangent(ours, x, direction), tangent(theirs, x, direction))


def test_mapped_elements_tie_and_abs_is_flat_at_zero(device):
    x = torch.tensor([-3.0, 0, 3], device=device)
    assert gradient(lambda x: ops.reduce(x, "amax", map="abs"), x).tolist() == [-0.5, 0, 0.5]
    assert gradient(lambda x: ops.reduce(x, "amax", map="square"), x).tolist() == [-3, 0, 3]
    assert gradient(lambda x: ops.reduce(x, "sum", map="abs"), x).tolist() == [-1, 0, 1]


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
@pytest.mark.parametrize("op", ["amax", "amin"])
def test_a_rounded_square_still_finds_its_element(device, op, dtype):
    x = torch.tensor([1.1, 1.7, -2.3], dtype=dtype, device=device)
    expected = 2 * x * x.new_tensor([0, 0, 1] if op == "amax" else [1, 0, 0])
    assert gradient(lambda x: ops.reduce(x, op, map="square"), x).tolist() == expected.tolist()


@pytest.mark.parametrize("op", ["mean", "amax", "max", "logsumexp"])
def test_a_gradient_shared_by_more_elements_than_float16_counts(device, op):
    x = torch.zeros(70_000, dtype=torch.float16, device=device)
    result = gradient(lambda x: run(op, x, (0,)), x, x.new_tensor(1024))
    exact = torch.full_like(x, 1024 / 70_000, dtype=torch.float64)
    # The weights of logsumexp may come from its result, 11.16, which is rounded to 2^-7.
    assert_rounded_once(result, exact, exact * (2**-8 if op == "logsumexp" else 2**-23))


@pytest.mark.parametrize("op", TAKE_DTYPE)
def test_gradient_has_the_inputs_dtype_and_tangent_the_results(device, op):
    x, direction = torch.randint(1, 4, (2, 3, 4), device=device).bfloat16()

    def widened(x):
        return run(op, x, (1,), dtype=torch.float32)

    assert_close(gradient(widened, x), gradient(widened, x.float()).bfloat16())
    assert_close(tangent(widened, x, direction), tangent(widened, x.float(), direction.float()))


def test_indices_and_integer_results_need_no_gradient(device):
    x = doubles(device, 3, 4).requires_grad_()
    results = [tensors_of(run(op, x, (1,)))[-1] for op in WITH_INDICES]
    assert not any(result.requires_grad for result in [*results, ops.sum(x, dtype=torch.int64)])


@every_differentiable
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_graph_without_grad_mode(device, op, mode):
    x = doubles(device, 3).requires_grad_()
    with mode():
        assert not values_of(run(op, x, (0,))).requires_grad


@pytest.mark.parametrize("op", ["prod", "amax", "logsumexp", "max"])
def test_an_input_changed_before_the_backward_is_noticed(device, op):
    x = doubles(device, 3).requires_grad_().clone()
    result = run(op, x, (0,))
    x.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward()


@pytest.mark.parametrize("op", ["sum", "mean", "max.dim"])
def test_input_and_result_may_change_where_the_gradient_needs_neither(device, op):
    leaf = doubles(device, 3).requires_grad_()
    x = leaf.clone()
    result = values_of(run(op, x, (0,))).mul_(2)
    x.detach().zero_()
    result.backward()
    assert_close(leaf.grad, 2 * gradient(lambda x: run(op, x, (0,), namespace=torch), leaf))


@pytest.mark.parametrize("value", [1e5, 1e8, -1e9])
def test_logsumexp_moves_with_its_inputs_however_large_they_are(device, value):
    x = torch.full([2, 3], value, device=device)
    _, tangent = torch.func.jvp(lambda x: ops.logsumexp(x, 1), (x,), (torch.ones_like(x),))
    assert_close(tangent, torch.ones(2, device=device))
