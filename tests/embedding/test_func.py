"""`torch.func`: vmap against a loop, and its derivatives against autograd's."""

from functools import partial

import pytest
import torch
from torch import func
from torch.testing import assert_close

ops = torch.ops.gpuops

# PyTorch's warning that an operator has no batching rule.
pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")

BATCH, ROWS, WIDTH, ID_SHAPE = 3, 6, 4, (2, 5)
every_option = pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding_idx": 1},
        {"scale_grad_by_freq": True},
        {"row_offset": 2},
        {"row_offset": 2, "padding_idx": 3, "scale_grad_by_freq": True},
        {"row_offset": 2, "padding_idx": 0},
        {"row_offset": 2, "padding_idx": 8},
    ],
    ids=str,
)
every_batching = pytest.mark.parametrize(
    "in_dims", [(0, None), (None, 0), (0, 0), (1, None), (None, 2), (2, 1)], ids=str
)


def batched(shape, dim):
    return shape if dim is None else (*shape[:dim], BATCH, *shape[dim:])


def make_floats(device, shape, dim=None):
    return torch.randn(batched(shape, dim), dtype=torch.float64, device=device)


def make_ids(device, options, dim=None):
    """With a `row_offset`, some fall on either side of the shard."""
    low, high = (-1, ROWS + 4) if "row_offset" in options else (0, ROWS)
    return torch.randint(low, high, batched(ID_SHAPE, dim), device=device)


def looped(function, in_dims):
    def example(i, tensors):
        pairs = zip(tensors, in_dims, strict=True)
        return function(*(x if dim is None else x.select(dim, i) for x, dim in pairs))

    return lambda *tensors: torch.stack([example(i, tensors) for i in range(BATCH)])


def assert_vmap_is_a_loop(function, in_dims, floats, ids):
    """The values agree, and so do the gradients that flow back through them."""
    floats.requires_grad_()
    result = func.vmap(function, in_dims)(floats, ids)
    expected = looped(function, in_dims)(floats, ids)
    assert_close(result, expected)
    cotangent = torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(y, floats, cotangent) for y in (result, expected)))


@every_option
@every_batching
def test_vmap_lookup(device, in_dims, options):
    assert_vmap_is_a_loop(
        lambda weight, ids: ops.embedding(weight, ids, **options),
        in_dims,
        make_floats(device, (ROWS, WIDTH), in_dims[0]),
        make_ids(device, options, in_dims[1]),
    )


@every_option
@every_batching
def test_vmap_backward(device, in_dims, options):
    assert_vmap_is_a_loop(
        lambda grad, ids: ops.embedding_backward(grad, ids, ROWS, **options),
        in_dims,
        make_floats(device, (*ID_SHAPE, WIDTH), in_dims[0]),
        make_ids(device, options, in_dims[1]),
    )


@every_batching
@pytest.mark.parametrize("by_freq", [False, True])
def test_vmap_gives_a_sparse_gradient_unless_it_joins_tables(device, in_dims, by_freq):
    weight = make_floats(device, (ROWS, WIDTH), in_dims[0]).requires_grad_()
    ids = make_ids(device, {}, in_dims[1])

    def gradient(transform, sparse):
        look_up = partial(ops.embedding, scale_grad_by_freq=by_freq, sparse=sparse)
        return torch.autograd.grad(transform(look_up, in_dims)(weight, ids).sin().sum(), weight)[0]

    result = gradient(func.vmap, sparse=True)
    assert result.is_sparse == (in_dims[0] is None and not by_freq)
    assert_close(result.to_dense(), gradient(looped, sparse=False))


def test_nested_vmap_down_to_single_ids(device):
    weights, ids = make_floats(device, (ROWS, WIDTH), 0), make_ids(device, {}).int()
    over_ids = func.vmap(func.vmap(ops.embedding, (None, 0)), (None, 0))
    assert_close(func.vmap(over_ids, (0, None))(weights, ids), weights[:, ids])


def test_vmap_keeps_the_backwards_dtype(device):
    def backward(grad, ids):
        return ops.embedding_backward(grad, ids, ROWS, dtype=torch.float32)

    tensors = make_floats(device, (*ID_SHAPE, WIDTH), 0).half(), make_ids(device, {}, 0)
    assert_close(func.vmap(backward)(*tensors), looped(backward, (0, 0))(*tensors))


@pytest.mark.parametrize(("example", "bad_id"), [(0, ROWS), (1, -1)])
def test_vmap_does_not_let_a_bad_id_reach_another_example(example, bad_id):
    ids = make_ids("cpu", {}, 0)
    ids[example, 0, 0] = bad_id
    with pytest.raises(IndexError, match="the id -1"):
        func.vmap(ops.embedding)(make_floats("cpu", (ROWS, WIDTH), 0), ids)
    grad = make_floats("cpu", (*ID_SHAPE, WIDTH), 0)
    with pytest.raises(IndexError):
        func.vmap(ops.embedding_backward, (0, 0, None))(grad, ids, ROWS)


@every_option
def test_grad_and_per_sample_gradients(device, options):
    def loss(weight, ids):
        return ops.embedding(weight, ids, **options).sin().sum()

    def by_hand(weight, ids):
        grad = ops.embedding(weight, ids, **options).cos()
        return ops.embedding_backward(grad, ids, ROWS, **options)

    weight, ids = make_floats(device, (ROWS, WIDTH)), make_ids(device, options, 0)
    assert_close(func.grad(loss)(weight, ids), by_hand(weight, ids))
    per_sample = func.vmap(func.grad(loss), (None, 0))(weight, ids)
    assert_close(per_sample, looped(by_hand, (None, 0))(weight, ids))


@every_option
def test_jvp_is_a_plain_lookup(device, options):
    weight, tangent = make_floats(device, (2, ROWS, WIDTH))
    ids = make_ids(device, options)
    _, result = func.jvp(lambda w: ops.embedding(w, ids, **options), (weight,), (tangent,))
    assert_close(result, ops.embedding(tangent, ids, row_offset=options.get("row_offset")))


@every_option
def test_both_modes_give_the_same_jacobians(device, options):
    ids = make_ids(device, options)
    for function, shape in [
        (lambda weight: ops.embedding(weight, ids, **options), (ROWS, WIDTH)),
        (lambda grad: ops.embedding_backward(grad, ids, ROWS, **options), (*ID_SHAPE, WIDTH)),
    ]:
        point = make_floats(device, shape)
        expected = torch.autograd.functional.jacobian(function, point)
        assert_close(func.jacrev(function)(point), expected)
        # These two options change a lookup's gradient, and not its tangent.
        if shape != (ROWS, WIDTH) or not {"padding_idx", "scale_grad_by_freq"} & set(options):
            assert_close(func.jacfwd(function)(point), expected)


def test_hessian(device):
    weight, ids = make_floats(device, (ROWS, WIDTH)), make_ids(device, {})
    result = func.hessian(lambda w: ops.embedding(w, ids).sin().sum())(weight)
    assert_close(result, func.hessian(lambda w: w[ids].sin().sum())(weight))
