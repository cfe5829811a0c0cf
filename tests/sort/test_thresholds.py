"""One either side of every threshold in the CUDA plan."""

import pytest
from support.layouts import strided, transposed, trimmed
from support.sort import (
    KEY_OF_EACH_SIZE,
    LONGEST_FIRST_RUN,
    LONGEST_IN_BLOCK,
    MIN_GROUPED_ROW_LENGTH,
    MIN_LONE_RADIX_LENGTH,
    MIN_RADIX_LENGTH,
    OPERATORS,
    VALUE_OF_EACH_SIZE,
    Case,
    check_each,
    rows_and_columns,
    varied,
    with_random,
    without_twins,
)

pytestmark = [pytest.mark.cuda, pytest.mark.parametrize("dtype", KEY_OF_EACH_SIZE, ids=str)]

RUNS = (5, 9, 17, 33)
MERGE_PIECE = 2176


def around(*thresholds):
    return sorted({threshold + step for threshold in thresholds for step in (-1, 0, 1)})


def check_on_gpu(cases, dtype, operators=OPERATORS):
    cases = varied(cases, dtype=[dtype], op=operators)
    cases += varied([case for case in cases if case.op == "sort_"], fill=[without_twins])
    check_each(with_random(cases, descending=[False, True], value_dtype=VALUE_OF_EACH_SIZE), "cuda")


def check_lengths(lengths, dtype, count=3, operators=OPERATORS):
    check_on_gpu([c for n in lengths for c in rows_and_columns(n, count)], dtype, operators)


def test_every_short_length(dtype):
    check_lengths(range(1, 100), dtype, 263, ["sort", "sort_"])


def test_teams_that_gain_a_merge(dtype):
    lengths = around(*(run << level for run in RUNS for level in range(3, 11)))
    lengths = [n for n in lengths if n <= LONGEST_IN_BLOCK[dtype.itemsize]]
    check_lengths(lengths, dtype, 11, ["sort_by_key", "sort_"])


def test_powers_of_two(dtype):
    check_lengths(around(*(2**power for power in range(7, 16))), dtype, 5, ["sort"])


def test_slices_that_fill_a_block(dtype):
    for count in [1, *around(16, 32, 64, 128, 256)]:
        check_lengths([4, 30], dtype, count, ["sort", "sort_by_key_"])


def test_blocks_in_a_cluster(dtype):
    check_lengths(around(*(n * LONGEST_IN_BLOCK[dtype.itemsize] for n in (1, 2, 4, 8))), dtype)


def test_numbers_of_merges(dtype):
    check_lengths(around(*(LONGEST_FIRST_RUN[dtype.itemsize] << n for n in range(5))), dtype, 2)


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
    cases += [Case((33_001, 601), 0), Case((3, 40_001, 5), 1, layout=trimmed)]
    check_on_gpu(cases, dtype, ["sort", "sort_by_key"])


@pytest.mark.sanitize
def test_every_block_kernel(dtype):
    lengths = [*RUNS, 100, 1000, LONGEST_IN_BLOCK[dtype.itemsize]]
    check_lengths(lengths, dtype, 3, ["sort", "sort_", "sort_by_key_"])
    check_on_gpu([Case((3, 4, 21), (0, 2), layout=trimmed, value_layout=strided)], dtype)


@pytest.mark.sanitize
def test_every_kernel_of_long_slices(dtype):
    check_lengths([2 * LONGEST_IN_BLOCK[dtype.itemsize] + 1], dtype, 2, ["sort", "sort_by_key_"])
    length = 2 * LONGEST_FIRST_RUN[dtype.itemsize] + 1
    check_on_gpu([Case((length,)), Case((2, length), layout=transposed)], dtype)
    check_on_gpu([Case((MIN_LONE_RADIX_LENGTH[dtype.itemsize],))], dtype, ["sort"])
