"""torch.func against the eager composition."""

import itertools

import pytest
import torch
from support.broadcast import FOLDS, OPS, REDUCERS, Case, assert_each, ops, varied
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

BATCH = 3
PLAIN = Case((2, 1, 5), (4, 5), op="squared_diff", dtype=torch.float64)
WEIGHTED = varied([PLAIN], weight=[(4, 1)], dims=[(2,)], reduce=FOLDS)

pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")


def every_batching(count):
    """Each operand shared, batched first or batched last."""
    return [dims for dims in itertools.product([None, 0, -1], repeat=count) if set(dims) != {None}]


def few_batchings(count):
    """Each operand batched alone, then all together."""
    alone = [tuple(0 if i == j else None for i in range(count)) for j in range(count)]
    return [*alone, (-1,) * count]


def as_computed(tensors, operands, case):
    """A float64 gradient of a call that computes in float32 has only that precision."""
    if case.terms(*operands).dtype == torch.float64:
        return list(tensors)
    return [x.float() if x.dtype == torch.float64 else x for x in tensors]


def assert_vmap_is_a_loop(function, case, device, batchings=every_batching):
    samples = [case.operands(device) for _ in range(BATCH)]
    for in_dims in batchings(len(case.shapes)):
        batched = [
            each[0] if dim is None else torch.stack(each, dim)
            for dim, each in zip(in_dims, zip(*samples, strict=True), strict=True)
        ]
        results = vmap(function, in_dims)(*batched)
        for i in range(BATCH):
            sample = [x if d is None else x.select(d, i) for x, d in zip(batched, in_dims)]  # noqa: B905
            actual, expected = [each[i] for each in results], function(*sample)
            assert [x.dtype for x in actual] == [x.dtype for x in expected]
            assert_close(as_computed(actual, sample, case), as_computed(expected, sample, case))


def gradients_of(function, case):
    return grad(lambda *xs: function(*xs).sin().sum(), tuple(range(len(case.shapes))))


def scalar_cases():
    """A 0-d sample counts less in type promotion than the batch of them would."""
    mixes = [(torch.float16, torch.float64), (torch.float32, torch.float64), torch.bfloat16]
    cases = [Case((4,), (), (0,)), Case((), (), (0,))]
    return varied(cases, dtype=mixes, reduce=[None, "sum", "amax", "logsumexp"])


def test_vmap(device):
    cases = [PLAIN, *varied(WEIGHTED[:1], reduce=REDUCERS), *scalar_cases()]
    cases += varied([PLAIN], reduce=["mean"], dims=[(), (0,), (-1, 1)], keepdim=[False, True])
    cases += varied([Case((4,), (), (0,), "argmax"), Case((), (), (0,), "argmin")], op=["div"])
    assert_each(cases, lambda c: assert_vmap_is_a_loop(lambda *xs: [c.run(*xs)], c, device))


def test_per_sample_gradients(device):
    cases = [PLAIN, *WEIGHTED[1::3], *scalar_cases()]
    cases += varied([PLAIN], reduce=["amin"], dims=[(), (0,)], keepdim=[False, True])
    assert_each(
        cases, lambda c: assert_vmap_is_a_loop(gradients_of(c.run, c), c, device, few_batchings)
    )


def test_nested_vmap(device):
    x, y = torch.randn(3, 5, device=device), torch.randn(4, 5, device=device)

    def distance(a, b):
        return ops.broadcast_reduce(a, b, "abs_diff", "sum", 0)

    assert_close(vmap(vmap(distance, (None, 0)), (0, None))(x, y), torch.cdist(x, y, p=1))


def test_vmap_checks_one_sample(device):
    x = torch.ones(3, 4, device=device)
    with pytest.raises(IndexError):
        vmap(lambda row: ops.broadcast_reduce(row, row, "add", "sum", -2))(x)
    with pytest.raises(RuntimeError, match=r"\[4\].*\[3, 3\]"):
        vmap(lambda row: ops.broadcast(row, x[:, :3], "add"))(x)


def test_grad_and_jvp(device):
    def test(case):
        operands, tangents = tuple(case.operands(device)), tuple(case.operands(device))
        functions = case.run, case.eager
        assert_close(*(gradients_of(function, case)(*operands) for function in functions))
        assert_close(*(jvp(function, operands, tangents) for function in functions))

    assert_each(varied([PLAIN], op=OPS) + WEIGHTED, test)


@pytest.mark.parametrize("transform", [jacrev, jacfwd, hessian])
def test_jacobians(device, transform):
    def test(case):
        operands = case.operands(device)
        assert_close(*(transform(f, argnums=1)(*operands) for f in (case.run, case.eager)))

    assert_each([PLAIN, *WEIGHTED], test)
