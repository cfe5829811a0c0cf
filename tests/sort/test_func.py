"""`torch.func`: vmap against a loop, and its derivatives against PyTorch's."""

import pytest
import torch
from support.compare import assert_same_bits
from support.sort import Case, distinct, ops
from torch.func import grad, jacfwd, jacrev, jvp, vmap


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
