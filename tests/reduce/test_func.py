"""`torch.func`: vmap against a loop, and its derivatives against autograd's."""

import pytest
import torch
from support.compare import tensors_of
from support.reduce import (
    DIFFERENTIABLE,
    FOLDS,
    can_reduce,
    every_fold,
    every_operator,
    ops,
    run,
    usual_dims,
    values_of,
)
from torch import func
from torch.testing import assert_close

# PyTorch's warning that an operator has no batching rule.
pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")

every_function = pytest.mark.parametrize(
    ("op", "options"),
    [(op, {}) for op in DIFFERENTIABLE] + [(op, {"map": "square"}) for op in FOLDS],
    ids=str,
)


def doubles(device, *shape):
    return torch.randn(shape, dtype=torch.float64, device=device)


def assert_vmap_is_a_loop(function, x, in_dim=0):
    examples = [tensors_of(function(example)) for example in x.unbind(in_dim)]
    expected = [torch.stack(results) for results in zip(*examples, strict=True)]
    assert_close(tensors_of(func.vmap(function, in_dim)(x)), expected)


@every_operator
@pytest.mark.parametrize("keepdim", [False, True])
def test_vmap(device, op, keepdim):
    x = doubles(device, 2, 3, 4, 5)
    for dims in [(0,), (-1,), (0, -1), (0, 1, 2)]:
        for in_dim in (0, 2, 3) if can_reduce(op, 3, dims) else ():
            assert_vmap_is_a_loop(lambda x, dims=dims: run(op, x, dims, keepdim), x, in_dim)


@every_operator
def test_vmap_over_0d_examples(device, op):
    for dim, keepdim in [(0, False), (-1, True)]:
        assert_vmap_is_a_loop(lambda x, d=dim, k=keepdim: run(op, x, (d,), k), doubles(device, 3))


@every_fold
@pytest.mark.parametrize("dim", [None, []], ids=str)
def test_vmap_with_no_dim_spares_the_batch(device, op, dim):
    x = doubles(device, 2, 3, 4)
    assert_vmap_is_a_loop(lambda x: getattr(ops, op)(x, dim), x, 1)
    assert_vmap_is_a_loop(func.vmap(lambda x: getattr(ops, op)(x, dim)), x, 1)


@every_fold
def test_vmap_keeps_the_options_of_reduce(device, op):
    options = {"map": "abs", "dtype": torch.float32, "splits": 2}
    assert_vmap_is_a_loop(lambda x: ops.reduce(x, op, 0, **options), doubles(device, 2, 3).half())


@pytest.mark.parametrize("op", ["sum", "max.dim", "argmin"])
@pytest.mark.parametrize("dim", [2, -3])
def test_vmap_does_not_let_a_bad_dim_reach_the_batch(op, dim):
    with pytest.raises(IndexError):
        func.vmap(lambda x: run(op, x, (dim,)))(doubles("cpu", 2, 3, 4))


@every_function
def test_transforms_agree_with_autograd(device, op, options):
    def function(x):
        return values_of(run(op, x, usual_dims(op, 3), **options))

    def loss(x):
        return function(x).sin().sum()

    batch = doubles(device, 2, 2, 3, 2)
    x, direction = batch
    jacobian = torch.autograd.functional.jacobian(function, x)
    assert_close(func.jacrev(function)(x), jacobian)
    assert_close(func.jacfwd(function)(x), jacobian)
    assert_close(
        func.jvp(function, (x,), (direction,))[1], (jacobian * direction).sum((-3, -2, -1))
    )
    assert_close(func.grad(loss)(x), torch.autograd.functional.jacobian(loss, x))
    assert_close(func.hessian(loss)(x), torch.autograd.functional.hessian(loss, x))
    assert_vmap_is_a_loop(func.grad(loss), batch)
