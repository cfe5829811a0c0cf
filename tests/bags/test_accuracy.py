"""Sums that go wrong in half precision or in sequence, and bits that must not change."""

import pytest
import torch
from support.bags import POOL, bags_of, every_call, every_mode, make_arguments, run
from support.compare import FLOAT_DTYPES, assert_rounded_once, assert_same_bits
from support.embedding import cloned, uniform
from support.execution import cpu_threads
from support.layouts import misaligned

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


def skewed_arguments(op, mode, device):
    bags = bags_of([*range(150), 20_000], 50, device)
    return make_arguments(op, bags, 50, 8, mode=mode)


@every_call
def test_same_bits_every_run(device, op, mode):
    arguments = skewed_arguments(op, mode, device)
    first = run(op, cloned(arguments))
    for _ in range(20 if device == "cuda" else 2):
        assert_same_bits(run(op, cloned(arguments)), first)


@every_call
def test_same_bits_with_any_number_of_threads(op, mode):
    arguments = skewed_arguments(op, mode, "cpu")
    with cpu_threads(1):
        expected = run(op, cloned(arguments))
    with cpu_threads(3):
        assert_same_bits(run(op, arguments), expected)


@pytest.mark.cuda
@every_mode
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_a_bag_has_the_same_bits_whatever_else_is_in_the_batch(mode, dtype):
    lengths = [7, 127, 0, 128, 1, 191, 192, 1000, 16_383, 16_384, 33, 40_001]
    batch = make_arguments(POOL, bags_of(lengths, 999, "cuda", uniform), 999, 40, dtype, mode)
    results = run(POOL, batch)
    assert_same_bits(run(POOL, batch | {"weight": misaligned(batch["weight"])}), results)
    for result, begin, length in zip(results, batch["offsets"].tolist(), lengths, strict=True):
        per_id = {"indices", "per_sample_weights"}.intersection(batch)
        alone = {name: batch[name][None, begin : begin + length] for name in per_id}
        assert_same_bits(run(POOL, batch | alone | {"offsets": None})[0], result)
