"""Offsets, counts and indices that do not fit in 32 bits.

The float64 reference would not fit in memory, so each test knows its answer.
"""

import math

import pytest
import torch
from support.compare import assert_same_bits, assert_same_results
from support.memory import require_memory
from support.reduce import ops, run
from support.reduce_cases import Case, assert_each


def large(test):
    return pytest.mark.cuda(pytest.mark.large(test))


@pytest.mark.parametrize("step", [1, -1], ids=["rows", "columns"])
@pytest.mark.parametrize("stride", [2**29 - 2, 2**29 - 1, 2**29])
def test_elements_far_apart(device, stride, step):
    """With the first stride, the last element's offset just fits in 32 bits."""
    require_memory(device, 16)
    strides = (stride, 1)[::step]
    near = torch.randint(-9, 9, (9, 9), dtype=torch.int8, device=device)
    far = torch.empty_strided((9, 9), strides, dtype=torch.int8, device=device).copy_(near)
    for op in ("sum", "amin", "argmax"):
        for dims in [(0,), (1,), (0, 1)]:
            assert_same_results(run(op, far, dims), run(op, near, dims))


def test_mean_of_838_860_800_ones(device):
    assert ops.mean(torch.ones([], device=device).expand(838_860_800)).item() == 1


@large
def test_mean_of_838_860_800_stored_ones():
    require_memory("cuda", 16)
    for dtype in (torch.bfloat16, torch.float32):
        assert ops.mean(torch.ones(838_860_800, dtype=dtype, device="cuda")).item() == 1


@large
def test_indices_past_32_bits():
    require_memory("cuda", 16)
    x = torch.zeros(2**32 + 70, dtype=torch.int8, device="cuda")
    x[2**32 - 1], x[-2] = 1, -1
    assert [result.item() for result in ops.max(x[: 2**32], 0)] == [1, 2**32 - 1]
    assert [result.item() for result in ops.min(x, 0)] == [-1, 2**32 + 68]
    assert ops.argmin(x.view(-1, 2)).item() == 2**32 + 68
    assert ops.argmin(x.view(-1, 2), 0).tolist() == [2**31 + 34, 0]
    assert ops.argmax(x.view(-1, 2), 0).tolist() == [0, 2**31 - 1]


@large
def test_counts_past_32_bits():
    length = 2**32 + 2**20
    x = torch.ones([], device="cuda").expand(length)
    assert (ops.sum(x).item(), ops.mean(x).item()) == (length, 1)
    assert ops.logsumexp(x).item() == pytest.approx(1 + math.log(length), rel=1e-6)


@large
def test_every_strategy_past_2_to_the_32_elements():
    """Each input repeats a small one along dim 0, with a period that does not divide 2^32."""
    require_memory("cuda", 24)

    def test(case):
        period = torch.randint(-100, 100, (7, *case.shape[1:]), dtype=case.dtype, device="cuda")
        repeats = case.shape[0] // 7
        result = case.run(period.expand(repeats, *period.shape).reshape(case.shape))
        expected = case.check(period)
        if 0 in case.dims:
            assert_same_bits(result, expected * repeats)
        else:
            results = result.view(repeats, *expected.shape)
            assert_same_bits(results, expected.expand_as(results))

    def huge(trailing_shape, dims, op):
        repeats = 2**32 // (7 * math.prod(trailing_shape)) + 3
        return Case((7 * repeats, *trailing_shape), dims, op=op, dtype=torch.int8)

    cases = [
        huge((2,), (1,), "amax"),
        huge((24,), (1,), "amin"),
        huge((1001,), (1,), "sum"),
        huge((2**24,), (1,), "argmax"),
        huge((9, 4096), (1,), "amax"),
        huge((1001,), (0, 1), "sum"),
        huge((3,), (0,), "sum"),
        huge((4096,), (0,), "sum"),
        huge((5, 784), (0, 2), "sum"),
        huge((64, 49), (0, 2), "sum"),
    ]
    assert_each(cases, test)
