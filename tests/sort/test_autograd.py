"""Gradients and tangents follow the permutation."""

import pytest
import torch
from support.compare import assert_same_bits
from support.sort import Case, distinct, expected_indices, ops
from torch.autograd import forward_ad, gradcheck, gradgradcheck

DIMS = [-1, 0, (0, 2)]


def assert_derivatives(function, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("dim", DIMS, ids=str)
def test_derivatives_of_sort(device, dim):
    assert_derivatives(lambda x: ops.sort(x, dim, True)[0], distinct(device))
    assert_derivatives(lambda x: ops.sort(x, dim, index_dtype=torch.int16)[0], distinct(device))


@pytest.mark.parametrize("dim", DIMS, ids=str)
def test_derivatives_of_sort_by_key(device, dim):
    assert_derivatives(lambda *xs: ops.sort_by_key(*xs, dim), distinct(device), distinct(device))


def test_derivatives_of_one_operand(device):
    tied = distinct(device).long() % 2
    assert_derivatives(lambda x: ops.sort_by_key(tied, x, 1, True)[1], distinct(device))
    assert_derivatives(lambda x: ops.sort_by_key(x, tied, 1)[0], distinct(device))
    complex_values = torch.randn(tied.shape, dtype=torch.complex128, device=device)
    assert_derivatives(lambda x: ops.sort_by_key(tied, x, 1)[1], complex_values)


def test_derivatives_of_a_scalar(device):
    assert_derivatives(lambda x: ops.sort(x)[0], distinct(device, ()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_ties_and_nans_keep_their_own_derivatives(device, dtype):
    (keys,) = Case((3, 300), dtype=dtype).operands(device)
    order, direction = expected_indices(keys, 1, True), torch.randn_like(keys)
    with forward_ad.dual_level():
        dual = ops.sort(forward_ad.make_dual(keys, direction), 1, True)[0]
        assert_same_bits(forward_ad.unpack_dual(dual).tangent, direction.gather(1, order))
    values, indices = ops.sort(keys.requires_grad_(), 1, True)
    assert not indices.requires_grad
    values.backward(direction)
    assert_same_bits(keys.grad.gather(1, order), direction)
