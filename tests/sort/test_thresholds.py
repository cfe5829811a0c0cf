"""One either side of every threshold in the CUDA plan."""

import pytest
import torch
from support.compare import bits
from support.layouts import strided, trimmed
from support.sort import (
    CLUSTERS,
    KEY_OF_EACH_SIZE,
    LONGEST_IN_BLOCK,
    MIN_APART_LENGTH,
    MIN_GROUPED_ROW_LENGTH,
    MIN_LONE_RADIX_LENGTH,
    MIN_RADIX_LENGTH,
    OPERATORS,
    VALUE_OF_EACH_SIZE,
    Case,
    check_each,
    normal,
    ops,
    padded,
    rows_and_columns,
    two_values,
    varied,
    with_random,
)

pytestmark = [pytest.mark.cuda, pytest.mark.parametrize("dtype", KEY_OF_EACH_SIZE, ids=str)]

WARP_KEYS = 1024
MERGE_PIECE = 2048


def around(*thresholds):
    return sorted({threshold + step for threshold in thresholds for step in (-1, 0, 1)})


def check_on_gpu(cases, dtype, operators=OPERATORS):
    cases = varied(cases, dtype=[dtype], op=operators)
    check_each(with_random(cases, descending=[False, True], value_dtype=VALUE_OF_EACH_SIZE), "cuda")


def check_lengths(lengths, dtype, count=3, operators=OPERATORS):
    check_on_gpu([c for n in lengths for c in rows_and_columns(n, count)], dtype, operators)


def test_every_short_length(dtype):
    check_lengths(range(1, 100), dtype, 263, ["sort", "sort_"])


def test_teams_of_whole_warps(dtype):
    lengths = around(*(warps * WARP_KEYS for warps in (1, 2, 3, 5, 7, 9, 15, 17, 31)))
    lengths = [n for n in lengths if n <= LONGEST_IN_BLOCK[dtype.itemsize]]
    check_lengths(lengths, dtype, 11, ["sort_by_key", "sort_"])


def test_keys_whose_leading_digits_tie(dtype):
    lengths = [3, 20, 32, 100, 1000, 1024, 3000, LONGEST_IN_BLOCK[dtype.itemsize], 40_001]
    cases = [case for n in lengths for case in rows_and_columns(n, max(300_000 // n, 5))]
    cases = varied(cases, fill=[*CLUSTERS, normal, padded, two_values])
    for each in {dtype, bits(torch.empty(0, dtype=dtype)).dtype}:
        check_on_gpu(cases, each, ["sort"])


def test_integers_that_just_fill_the_digits(dtype):
    """1,000 keys have 22 bits for a digit, and the least and the greatest each take one."""
    keys = torch.empty(7, 1000, dtype=torch.int64 if dtype.itemsize == 8 else torch.int32)
    for row, span in zip(keys, range(2**22 - 5, 2**22 + 2), strict=True):
        row.random_(3).add_((span - 2) * torch.randint(2, [1000]))
        row[500:502] = torch.tensor([2**30, -(2**30)])
    for result, expected in zip(ops.sort(keys.cuda()), keys.sort(stable=True), strict=True):
        assert torch.equal(result.cpu(), expected)


def test_powers_of_two(dtype):
    check_lengths(around(*(2**power for power in range(7, 16))), dtype, 5, ["sort"])


def test_slices_that_fill_a_block(dtype):
    for count in [1, *around(16, 128, 256), 132 * 128 + 1, 132 * 1024 + 1]:
        check_lengths([4, 30], dtype, count, ["sort", "sort_by_key_"])


def test_numbers_of_merges(dtype):
    lengths = around(*(LONGEST_IN_BLOCK[dtype.itemsize] << n for n in range(5)))
    check_lengths(lengths, dtype, 2)
    check_lengths(lengths[:6], dtype, 70, ["sort", "sort_by_key_"])


def test_last_pieces_and_runs_with_no_partner(dtype):
    half_pieces = (33, 34, 35, 66, 67, 68, 130, 258, 514)
    check_lengths(around(*(n * MERGE_PIECE // 2 for n in half_pieces)), dtype, 2)


def test_radix_sort(dtype):
    several = around(MIN_RADIX_LENGTH[dtype.itemsize])
    cases = [Case((n,)) for n in [*around(MIN_LONE_RADIX_LENGTH[dtype.itemsize]), 3_000_017]]
    cases += [Case((3, n)) for n in several] + [Case((several[-1], 2), 0)]
    check_on_gpu(cases, dtype)


def test_groups_of_slices_in_the_radix_sort(dtype):
    cases = [Case((5, n)) for n in around(MIN_GROUPED_ROW_LENGTH)]
    cases += [Case((n, count), 0) for n in around(32769) for count in (2, 31, 33)]
    cases += [Case((n, 3), 0) for n in around(MIN_APART_LENGTH)]
    cases += [Case((33_001, 601), 0), Case((3, 40_001, 5), 1, layout=trimmed)]
    check_on_gpu(cases, dtype, ["sort", "sort_by_key"])


@pytest.mark.sanitize
def test_every_block_kernel(dtype):
    check_lengths([5, 100, 2100], dtype, 3, ["sort", "sort_by_key_"])
    check_on_gpu(varied([Case((3, 100)), Case((1, 2100))], fill=CLUSTERS), dtype, ["sort"])
    check_on_gpu([Case((3, 4, 21), (0, 2), layout=trimmed, value_layout=strided)], dtype)


@pytest.mark.sanitize
def test_every_kernel_of_long_slices(dtype):
    length = LONGEST_IN_BLOCK[dtype.itemsize] + 1
    check_on_gpu([Case((2, length - 1))], dtype, ["sort"])
    check_on_gpu([Case((2, length))], dtype, ["sort", "sort_"])
    check_on_gpu([Case((length, 2), 0)], dtype, ["sort_by_key"])
    check_on_gpu([Case((MIN_LONE_RADIX_LENGTH[dtype.itemsize],))], dtype, ["sort"])
