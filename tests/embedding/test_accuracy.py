"""Sums that go wrong in half precision or in sequence."""

import math

import pytest
import torch
from support.compare import HALF_DTYPES, assert_rounded_once, assert_same_bits
from support.embedding import (
    ACCUMULATE,
    BACKWARD,
    IN_PLACE,
    SUMS,
    check,
    check_operators,
    equal,
    make_arguments,
    run,
    uniform,
)

every_sum = pytest.mark.parametrize("op", SUMS)


def summing(op, grad, ids, rows, **options):
    """Arguments with which `op` sums `grad` into a table of zeros, in the order given."""
    tensors = make_arguments(op, ids, rows, 0, grad.dtype, grad=grad, **options)
    if op in IN_PLACE:
        tensors["table"] = grad.new_zeros(rows, grad.shape[-1])
    return tensors


@every_sum
@pytest.mark.parametrize("rows", [1, 1000])
def test_small_terms_survive_a_large_one(device, op, rows):
    grad = torch.zeros(3072, 8, dtype=torch.bfloat16, device=device)
    grad[::32] = 1
    grad[0] = 256
    result = run(op, summing(op, grad, equal(rows, 3072, device), rows))
    assert result[-1].tolist() == [352] * 8  # 351, rounded once


@every_sum
def test_float16_sum_does_not_stall(device, op):
    grad = torch.full([100_000, 4], 0.01, dtype=torch.float16, device=device)
    result = check(op, summing(op, grad, uniform(8, 100_000, device), 8))
    assert ((result - 125).abs() < 5).all()


@every_sum
def test_one_row_takes_every_id(device, op):
    grad = torch.ones(384, dtype=torch.bfloat16, device=device).expand(713_268, 384)
    expected = grad.new_zeros(2000, 384)
    expected[1] = 713_268
    ids = torch.ones(713_268, dtype=torch.int64, device=device)
    assert_same_bits(run(op, summing(op, grad, ids, 2000)), expected)


@pytest.mark.parametrize("count", [769, 3073, 50_000])
@pytest.mark.parametrize("rows", [4, 1000])
def test_all_ids_are_padding(device, rows, count):
    check_operators(equal(rows, count, device), rows, 8, padding_idx=rows - 1)


@every_sum
def test_float16_partial_sums_do_not_overflow(device, op):
    grad = torch.full([10_001, 2], 32_768, dtype=torch.float16, device=device)
    grad[5001:] *= -1
    assert run(op, summing(op, grad, equal(100, 10_001, device), 100))[-1].tolist() == [32_768] * 2


@pytest.mark.parametrize("op", [BACKWARD, ACCUMULATE])
@pytest.mark.parametrize("rows", [2, 1000])
def test_float16_mean_is_divided_before_it_is_rounded(device, op, rows):
    grad = torch.full([70_000, 2], 60_000, dtype=torch.float16, device=device)
    arguments = summing(op, grad, equal(rows, 70_000, device), rows, scale_grad_by_freq=True)
    assert run(op, arguments)[-1].tolist() == [60_000] * 2


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_table_joins_the_sum_before_it_is_rounded(device, op, dtype):
    large = 4 / torch.finfo(dtype).eps  # large + 1 rounds to large
    grad = torch.tensor([[large], [1]], dtype=dtype, device=device)
    arguments = summing(op, grad, equal(1, 2, device), 1)
    arguments["table"] -= large
    assert run(op, arguments).item() == 1


@every_sum
@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("count", [2**12, 2**17, 2**22])
def test_error_grows_with_the_logarithm_of_the_count(device, op, rows, count):
    """Equal terms round the same way again and again: in sequence, 2^22 of them lose 4%."""
    grad = torch.full([count, 1], 0.1, device=device)
    result = run(op, summing(op, grad, equal(rows, count, device), rows))[-1]
    exact = grad[0].double() * count
    assert_rounded_once(result, exact, slack=8 * math.log2(count) * 2**-24 * exact)
