"""Inputs on which a narrow accumulator, an early rounding or a long chain of additions shows."""

import math

import pytest
import torch
from support.compare import HALF_DTYPES, assert_same_bits
from support.reduce import every_float, ops
from support.reduce_cases import PATHS, assert_each, varied
from support.reduce_reference import check


@every_float
def test_sums_of_positive_terms(device, dtype):
    """With no cancellation, the bound is a few roundings of the result itself."""

    def test(case):
        case.check(case.layout(torch.rand(case.shape, dtype=dtype, device=device) / 8))

    assert_each(varied(PATHS, op=["sum", "mean"], dtype=[dtype]), test)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((2**24 + 1,), (0,)),
        ((2, 2**22), (1,)),
        ((2**21, 8), (0,)),
        ((2**13, 4, 520), (0, 2)),
        ((2**17, 8, 9), (0, 2)),
        ((2**10, 2, 2**10, 8), (0, 2)),
    ],
    ids=str,
)
@pytest.mark.parametrize("splits", [None, 1])
def test_error_grows_with_the_logarithm_of_the_length(shape, dims, splits):
    """Equal terms round the same way at each addition, so a chain's error grows linearly."""
    check("sum", torch.full(shape, 0.1, device="cuda"), dims, splits=splits)


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_partial_sums_are_not_rounded_to_the_half_type(device, dtype):
    def test(case):
        rows = torch.ones(case.outputs, case.length, dtype=dtype, device=device)
        rows[:, 0], rows[:, -1] = 32_768, -32_768
        rows[:, 60_000:-1] = 0
        case.check(case.from_rows(rows), exactly=True)

    assert_each(varied(PATHS, dtype=[dtype]), test)


def test_logsumexp_of_70000_float16_zeros(device):
    result = ops.logsumexp(torch.zeros(70_000, dtype=torch.float16, device=device))
    assert_same_bits(result, result.new_tensor(math.log(70_000)))


def test_mean_divides_before_it_narrows(device):
    assert ops.mean(torch.full([2], 60_000, dtype=torch.float16, device=device)).item() == 60_000


def test_float16_squares_and_products_may_pass_the_types_range(device):
    x = torch.zeros(1000, dtype=torch.float16, device=device)
    x[0] = 1000
    assert ops.reduce(x, "mean", map="square").item() == 1000
    assert ops.prod(x.new_tensor([1024, 1024, 2**-10, 2**-10])).item() == 1


@pytest.mark.parametrize(("scale", "shift"), [(1, 10_000), (1, -10_000), (1000, 0), (1e37, 0)])
def test_logsumexp_neither_overflows_nor_underflows(device, scale, shift):
    def test(case):
        case.check(case.layout(torch.randn(case.shape, device=device) * scale + shift))

    assert_each(varied(PATHS, op=["logsumexp"]), test)


def test_logsumexp_of_masked_logits(device):
    def test(case):
        logits = torch.randn(case.shape, device=device)
        case.check(case.layout(logits.where(logits > 1.5, -torch.inf)))

    assert_each(varied(PATHS, op=["logsumexp"]), test)
