"""Reductions of sharded tensors against one process."""

import pytest
import torch
from distributed.observe import Calls, assert_whole, spread
from torch.distributed.tensor import Partial, Replicate, Shard

ops = torch.ops.gpuops
WHOLE = Replicate()
CALLS = {
    "sum": lambda x: ops.sum(x, [0]),
    "sum_all": lambda x: ops.sum(x, dtype=torch.float64),
    "mean": lambda x: ops.mean(x, [0, -1], True),
    "prod": lambda x: ops.prod(x, [0, 1]),
    "amax": lambda x: ops.amax(x, [0]),
    "amin": lambda x: ops.amin(x, [-1], True),
    "logsumexp": lambda x: ops.logsumexp(x, [0, 1]),
    "max": ops.max,
    "min": ops.min,
    "max.dim": lambda x: ops.max(x, 0),
    "min.dim": lambda x: ops.min(x, -1, True),
    "argmax": ops.argmax,
    "argmin": lambda x: ops.argmin(x, 0),
    "mean_square": lambda x: ops.reduce(x, "mean", [0], map="square"),
    "amax_abs": lambda x: ops.reduce(x, "amax", [2], map="abs"),
}


def check_reduction(device, name, *placements):
    ties = torch.randint(-2, 3, (5, 1, 3), device=device).float()
    with_nan = torch.randn(5, 1, 3, device=device)
    with_nan[4, 0, 0] = with_nan[3, 0, 2] = torch.nan
    for x in (ties.requires_grad_(), with_nan.requires_grad_()):
        sharded = spread(x, *placements)
        actual, expected = CALLS[name](sharded), CALLS[name](x)
        if isinstance(expected, tuple):
            assert_whole(actual[1], expected[1])
            actual, expected = actual[0], expected[0]
        assert_whole(actual, expected)
        if expected.requires_grad:
            grad = torch.randn_like(expected)
            actual.full_tensor().backward(grad)
            assert_whole(sharded.grad, torch.autograd.grad(expected, x, grad)[0])


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(ranks, name):
    for placement in (WHOLE, Shard(0), Shard(1), Shard(2), Partial()):  # dim 1 leaves a rank empty
        ranks.run(check_reduction, name, placement)


def test_2d_mesh(grid):
    for name in ("mean", "prod", "logsumexp", "max.dim", "argmax"):
        for placements in [(Shard(0), Shard(2)), (Shard(0), Shard(0))]:
            grid.run(check_reduction, name, *placements)


def check_traffic(device):
    x = spread(torch.randn(9, 5, device=device), Shard(0))
    for call, placement, collectives in [
        (lambda: ops.amax(x, [1]), Shard(0), []),
        (lambda: ops.sum(x, [0]), Partial(), []),
        (lambda: ops.mean(x), Partial(), []),
        (lambda: ops.logsumexp(x, [0]), WHOLE, [("all_gather", 5)]),
        (lambda: ops.argmax(x, 0), WHOLE, [("all_gather", 5)] * 2),
    ]:
        with Calls() as calls:
            assert call().placements == (placement,)
        calls.assert_collectives(*collectives)


def test_placements_and_collectives(ranks):
    ranks.run(check_traffic)


def check_dtypes(device):
    x = torch.tensor([256.0, 1.0, -256.0, 0.0], dtype=torch.bfloat16, device=device)
    assert ops.sum(spread(x, Shard(0))).full_tensor() == 1  # 257 would round to 256
    x = torch.tensor([100, 101, 0, 103, 7], dtype=torch.int8, device=device)
    for call in (ops.sum, ops.amax, ops.logsumexp, lambda x: ops.sum(x, dtype=torch.int8)):
        for each in (x, x.bool()):
            assert_whole(call(spread(each, Shard(0))), call(each))
    assert_whole(ops.amax(spread(x[0], WHOLE), [0]), x[0])


def test_dtypes(ranks):
    ranks.run(check_dtypes)


def check_accumulate(device, op):
    x = torch.randn(5, 3, 7, device=device).bfloat16()
    for shape in [(3, 7), (5, 1, 7), (5, 3, 7)]:
        for placement in (WHOLE, Shard(0), Partial()):
            out = torch.randn(shape, device=device)
            sharded = spread(out, placement)
            ops.reduce_accumulate_(sharded, spread(x, Shard(1)), op, map="square")
            ops.reduce_accumulate_(out, x, op, map="square")
            assert_whole(sharded, out, placement)


@pytest.mark.parametrize("op", ["sum", "amax"])
def test_accumulate(ranks, op):
    ranks.run(check_accumulate, op)
