"""The same bits every run and, on CUDA, whatever else is in the batch."""

import pytest
from support.bags import POOL, bags_of, every_call, every_mode, make_arguments, run
from support.compare import FLOAT_DTYPES, assert_same_bits
from support.embedding import cloned, uniform
from support.execution import cpu_threads
from support.layouts import misaligned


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
