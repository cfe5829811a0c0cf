"""Backward, double backward and forward mode."""

import pytest
import torch
from support.compare import FLOAT_DTYPES, HALF_DTYPES, assert_rounded_once, assert_same_bits
from support.embedding import (
    BACKWARD,
    LOOKUP,
    SMALL,
    check,
    check_sparse_sums,
    equal,
    small_integers,
    uniform,
)
from torch.autograd import forward_ad, gradcheck, gradgradcheck

ops = torch.ops.gpuops

ROWS, WIDTH = 5, 2
# With the others, the lookup's gradient is deliberately not its derivative.
TRUE_DERIVATIVES = [{}, {"row_offset": 2}]
OPTIONS = [
    *TRUE_DERIVATIVES,
    {"padding_idx": 1},
    {"scale_grad_by_freq": True},
    {"padding_idx": 3, "scale_grad_by_freq": True, "row_offset": 2},
]
every_option = pytest.mark.parametrize("options", OPTIONS, ids=str)


@pytest.fixture
def ids(device):
    return torch.tensor([[1, 4, 1], [3, 4, 4]], device=device)


@pytest.fixture
def weight(device):
    return torch.randn(ROWS, WIDTH, dtype=torch.float64, device=device, requires_grad=True)


@pytest.fixture
def grad(ids):
    return torch.randn(*ids.shape, WIDTH, dtype=torch.float64, device=ids.device)


def checked_backward(grad, ids, rows=ROWS, **options):
    return check(BACKWARD, {"grad": grad, "indices": ids, "num_rows": rows} | options)


def tangent_of(function, primal, tangent):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(primal, tangent))).tangent


@pytest.mark.parametrize("options", TRUE_DERIVATIVES, ids=str)
def test_lookup_gradcheck(weight, ids, options):
    assert gradcheck(lambda w: ops.embedding(w, ids, **options), weight, check_forward_ad=True)


# By frequency, the second derivative is PyTorch's, which tests/patch compares.
@pytest.mark.parametrize("options", [*TRUE_DERIVATIVES, {"padding_idx": 1}], ids=str)
def test_lookup_gradgradcheck(weight, ids, options):
    assert gradgradcheck(
        lambda w: ops.embedding(w, ids, **options), weight, check_fwd_over_rev=True
    )


@every_option
def test_backward_gradcheck(grad, ids, options):
    def backward(g):
        return ops.embedding_backward(g, ids, ROWS, **options)

    assert gradcheck(backward, grad.requires_grad_(), check_forward_ad=True)
    assert gradgradcheck(backward, grad, check_fwd_over_rev=True)


@every_option
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_gradient_is_the_backward_operator(weight, ids, grad, dtype, options):
    weight, grad = weight.detach().to(dtype).requires_grad_(), grad.to(dtype)
    ops.embedding(weight, ids, **options).backward(grad)
    assert_same_bits(weight.grad, checked_backward(grad, ids, **options))


@every_option
def test_the_tangent_is_a_plain_lookup(weight, ids, options):
    tangent = torch.randn_like(weight)
    result = tangent_of(lambda w: ops.embedding(w, ids, **options), weight, tangent)
    assert_same_bits(result, ops.embedding(tangent, ids, row_offset=options.get("row_offset")))


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_double_backward_counts_exactly_in_half_precision(device, dtype):
    count = 70_001  # infinite in float16, and inexact in bfloat16
    ids = equal(1, count, device)
    tangent = 1000 * torch.randn(1, 64, dtype=dtype, device=device)
    grad = tangent.new_zeros(count, 64).requires_grad_()
    gradient = ops.embedding_backward(grad, ids, 1, scale_grad_by_freq=True)
    (result,) = torch.autograd.grad(gradient, grad, tangent)
    exact = tangent[0].double() / count
    assert result.dtype == dtype
    assert_rounded_once(result[-1], exact, slack=2**-22 * exact.abs())


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_derivatives_of_a_widened_backward(ids, dtype):
    grad = small_integers([*ids.shape, WIDTH], dtype=dtype, device=ids.device).requires_grad_()

    def backward(g):
        return ops.embedding_backward(g, ids, ROWS, dtype=torch.float32)

    result = backward(grad)
    assert_same_bits(tangent_of(backward, grad, grad.detach()), result)
    cotangent = torch.randn_like(result)
    result.backward(cotangent)
    assert_same_bits(grad.grad, cotangent[ids].to(dtype))


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_float32_grad_dtype_gets_the_unrounded_sum(device, dtype):
    weight = torch.zeros(ROWS, 8, dtype=dtype, device=device, requires_grad=True)
    weight.grad_dtype = torch.float32
    ids = uniform(ROWS, 5000, device)
    grad = torch.randn(5000, 8, dtype=dtype, device=device)
    ops.embedding(weight, ids).backward(grad)
    assert_same_bits(weight.grad, checked_backward(grad, ids, dtype=torch.float32))


@every_option
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64], ids=str)
def test_sparse_gradient(weight, ids, grad, index_dtype, options):
    ops.embedding(weight, ids.to(index_dtype), sparse=True, **options).backward(grad)
    check_sparse_sums(weight.grad, {"grad": grad, "indices": ids, "num_rows": ROWS} | options)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)], ids=str)
@pytest.mark.parametrize("sparse", [False, True])
def test_gradient_of_degenerate_ids(weight, shape, sparse):
    ids = torch.full(shape, 2, device=weight.device)
    ops.embedding(weight, ids, sparse=sparse).sum().backward()
    expected = torch.zeros_like(weight)
    expected[2] = ids.numel()
    assert_same_bits(weight.grad.to_dense(), expected)


def test_ids_changed_before_the_backward_are_noticed(weight, ids):
    result = ops.embedding(weight, ids)
    ids.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_weight_and_result_may_change_before_the_backward(weight, ids, grad):
    result = ops.embedding(weight, ids).mul_(2)
    with torch.no_grad():
        weight.zero_()
    result.backward(grad)
    assert_same_bits(weight.grad, checked_backward(2 * grad, ids))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(("op", "name"), [(LOOKUP, "weight"), (BACKWARD, "grad")])
def test_no_graph_without_grad_mode(device, op, name, mode):
    arguments = SMALL.arguments(op, device)
    arguments[name].requires_grad_()
    with mode():
        assert not check(op, arguments).requires_grad
