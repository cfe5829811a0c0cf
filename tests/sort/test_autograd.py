"""Gradients and tangents follow the permutation, under autograd and torch.func."""

import pytest
import torch
from support.compare import assert_same_bits
from support.sort import IN_PLACE, Case, expected_indices, ops
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, jacfwd, jacrev, jvp, vmap

DIMS = [-1, 0, (0, 2)]


def distinct(device, shape=(2, 3, 2), dtype=torch.float64):
    return torch.randperm(torch.Size(shape).numel()).view(shape).to(device, dtype)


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


@pytest.mark.parametrize("op", IN_PLACE)
def test_in_place_bumps_versions_and_refuses_gradients(device, op):
    case = Case((3, 5), op=op, value_dtype=torch.float32)
    for place in range(len(case.operands(device))):
        operands = case.operands(device)
        written = operands[place].requires_grad_()
        before, version = written.detach().clone(), written._version
        with pytest.raises(RuntimeError, match="grad"):
            case.run(*operands)
        assert_same_bits(written, before)
        with torch.no_grad():
            case.run(*operands)
        assert written._version > version


def assert_maps(function, inputs, in_dims):
    def item(index):
        pairs = zip(inputs, in_dims, strict=True)
        return function(*(x if dim is None else x.select(dim, index) for x, dim in pairs))

    expected = map(torch.stack, zip(*map(item, range(3)), strict=True))
    for pair in zip(vmap(function, in_dims)(*inputs), expected, strict=True):
        assert_same_bits(*pair)


@pytest.mark.parametrize("dim", [-1, 0, (0, 1)], ids=str)
def test_vmap(device, dim):
    keys, values = Case((3, 3, 3), op="sort_by_key").operands(device)
    for batch in range(3):
        assert_maps(lambda x: ops.sort(x, dim, True, index_dtype=torch.int32), [keys], (batch,))
    for inputs, in_dims in [
        ([keys, values], (0, 2)),
        ([keys[0], values], (None, 1)),
        ([keys, values[0]], (1, None)),
    ]:
        assert_maps(lambda *xs: ops.sort_by_key(*xs, dim), inputs, in_dims)


def test_vmap_of_scalars(device):
    keys = distinct(device, (3,))
    assert_maps(ops.sort, [keys], (0,))
    assert_maps(ops.sort_by_key, [keys, -keys], (0, 0))


def test_func_transforms_match_pytorch(device):
    def ours(x):
        keys, values = ops.sort_by_key(x, x.square(), 0)
        return ops.sort(x)[0] * keys + values

    def theirs(x):
        keys, order = x.sort(dim=0, stable=True)
        return x.sort(stable=True).values * keys + x.square().gather(0, order)

    x, direction = distinct(device), distinct(device)
    for transform in [
        jacrev,
        jacfwd,
        lambda f: lambda x: jvp(f, (x,), (direction,))[1],
        lambda f: vmap(grad(lambda x: f(x).square().sum())),
    ]:
        assert torch.equal(transform(ours)(x), transform(theirs)(x))  # small integers
