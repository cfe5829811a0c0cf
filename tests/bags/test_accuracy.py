"""Sums that go wrong in half precision or in sequence."""

import torch
from support.compare import assert_rounded_once, assert_same_bits

ops = torch.ops.gpuops


def test_small_terms_survive_a_large_one(device):
    values = torch.zeros(3072, 8, dtype=torch.bfloat16, device=device)
    values[::32] = 1
    values[0] = 256
    ids = torch.arange(3072, device=device)
    assert ops.embedding_bag(values, ids[None], mode="sum").tolist() == [[352] * 8]
    assert ops.embedding_bag_backward(values, 0 * ids, ids, 1, "sum").tolist() == [[352] * 8]


def test_float16_mean_is_divided_before_it_is_narrowed(device):
    weight = torch.full([1, 8], 60_000, dtype=torch.float16, device=device)
    ids = torch.zeros(1, 70_000, dtype=torch.int32, device=device)
    assert_same_bits(ops.embedding_bag(weight, ids), weight)


def test_shares_of_a_float16_mean_do_not_underflow(device):
    grad = torch.full([1, 2], 2**-10, dtype=torch.float16, device=device)
    ids = torch.zeros(1, 70_000, dtype=torch.int32, device=device)
    assert_same_bits(ops.embedding_bag_backward(grad, ids, None, 1), grad)


def test_long_sums_are_trees(device):
    count = 2**20
    tenth = torch.full([1, 1], 0.1, device=device)
    ids = torch.zeros(1, count, dtype=torch.int32, device=device)
    exact = tenth.double() * count
    # Equal terms round with a bias, in runs of up to 128. One sequence would be 1% off.
    slack = 128 * 2**-24 * exact
    assert_rounded_once(ops.embedding_bag(tenth, ids, mode="sum"), exact, slack)
    assert_rounded_once(ops.embedding_bag_backward(tenth, ids, None, 1, "sum"), exact, slack)
