"""Bags from sharded tables against one process."""

import pytest
import torch
from distributed.observe import Calls, assert_whole, spread
from torch.distributed.tensor import Partial, Replicate, Shard

ops = torch.ops.gpuops
WHOLE = Replicate()
PLACEMENTS = (WHOLE, Shard(0), Shard(1))


def make_inputs(device):
    weight = torch.randn(11, 7, device=device, requires_grad=True)
    return weight, torch.randint(11, (5, 3), device=device), torch.randn(5, 7, device=device)


def check_bags(device, table, batch):
    weight, rectangle, grad = make_inputs(device)
    starts = torch.tensor([0, 4, 4, 9, 13], device=device)
    for ids, offsets in [(rectangle, None), (rectangle.flatten(), starts)]:
        factors = torch.randn(ids.shape, device=device, requires_grad=True)
        for mode, by_freq in [("sum", False), ("mean", True), ("max", False)]:
            options = {"padding_idx": int(ids.max()), "scale_grad_by_freq": by_freq}
            plain = [weight, ids, offsets, factors if mode == "sum" else None]
            sharded = [spread(weight, *table)]
            sharded += [None if x is None else spread(x, *batch) for x in plain[1:]]
            actual, expected = (
                ops.embedding_bag(*args[:3], mode, per_sample_weights=args[3], **options)
                for args in (sharded, plain)
            )
            assert_whole(actual, expected)
            weight.grad = None
            actual.full_tensor().backward(grad)
            expected.backward(grad)
            assert_whole(sharded[0].grad, weight.grad)
            for wanted, got in zip(table, sharded[0].grad.placements, strict=True):
                assert got == wanted or (wanted, got) == (WHOLE, Partial())
            if mode == "sum":
                assert_whole(sharded[3].grad, factors.grad)


@pytest.mark.parametrize("table", PLACEMENTS, ids=str)
@pytest.mark.parametrize("batch", [WHOLE, Shard(0)], ids=str)
def test_bags(ranks, table, batch):
    ranks.run(check_bags, [table], [batch])


@pytest.mark.parametrize("table", [Shard(0), Shard(1)], ids=str)
def test_2d_mesh(grid, table):
    grid.run(check_bags, [WHOLE, table], [Shard(0), WHOLE])


def check_traffic(device, mode):
    weight, ids, grad = make_inputs(device)
    for table, batch, output, table_grad in [
        (Shard(1), WHOLE, Shard(1), Shard(1)),
        (WHOLE, Shard(0), Shard(0), Partial()),
    ]:
        sharded, bags, upstream = spread(weight, table), spread(ids, batch), spread(grad, output)
        with Calls() as calls:
            out = ops.embedding_bag(sharded, bags, None, mode)
            out.backward(upstream)
        assert (out.placements, sharded.grad.placements) == ((output,), (table_grad,))
        calls.assert_collectives()


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_columns_and_batches_need_no_collective(ranks, mode):
    ranks.run(check_traffic, mode)


def check_accumulate(device, placement):
    weight, ids, grad = make_inputs(device)
    table = weight.detach()
    sharded = spread(table, placement)
    for mode in ("mean", "max"):
        bags = spread(grad, Shard(0)), spread(ids, Shard(0))
        ops.embedding_bag_accumulate_(sharded, *bags, None, mode, alpha=-0.5)
        ops.embedding_bag_accumulate_(table, grad, ids, None, mode, alpha=-0.5)
        assert_whole(sharded, table, placement)


@pytest.mark.parametrize("table", PLACEMENTS, ids=str)
def test_accumulate(ranks, table):
    ranks.run(check_accumulate, table)
