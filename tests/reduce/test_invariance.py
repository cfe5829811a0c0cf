"""On CUDA, over trailing dims or one dim, an output's bits depend only on its own elements."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from support.compare import assert_same_bits, assert_same_results, tensors_of
from support.layouts import contiguous, misaligned, strided, transposed, trimmed
from support.reduce import FOLDS, MAPS, WITH_INDICES, every_float, every_fold, ops, run
from support.reduce_cases import (
    Case,
    assert_each,
    lengths_up_to,
    scattered_magnitudes,
    stored_as,
    telling_values,
    varied,
)
from support.reduce_reference import pairwise

pytestmark = pytest.mark.cuda

LENGTHS = (2, 3, 4, 5, 13, 31, 32, 33, 100, 257, 1000, 4096, 8193, 50_257)
LAYOUTS = (contiguous, misaligned, trimmed, strided, transposed)
two_widths = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)


def sensitive_rows(case):
    shape = (case.outputs, case.length)
    if case.op in ("sum", "mean"):
        return scattered_magnitudes(shape, case.dtype, "cuda")
    return telling_values(case.op, shape, case.length, case.dtype, "cuda")


def unrounded(case, x, dims=None, **options):
    """The case's results, flattened, and in the accumulator's type where one can ask for that."""
    if case.op in FOLDS:
        dtype = torch.promote_types(case.dtype, torch.float32)
        options = {"map": case.map, "splits": case.splits, "dtype": dtype} | options
    results = tensors_of(run(case.op, x, dims or case.dims, **options))
    return [result.flatten() for result in results]


def assert_sum_is_the_tree(case):
    rows = sensitive_rows(case)
    terms = MAPS[case.map](rows.to(torch.promote_types(case.dtype, torch.float32)))
    tree = pairwise(terms, torch.add, -0.0) + 0.0
    x = case.from_rows(rows)
    assert_same_results(unrounded(case, x), tree)
    if tree.dtype != case.dtype:
        assert_same_bits(case.run(x).flatten(), tree.to(case.dtype))


@pytest.mark.parametrize("layout", [contiguous, misaligned, transposed])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_a_rows_sum_is_the_pairwise_tree(layout, dtype):
    lengths = lengths_up_to(2**17)
    cases = [Case((16, length), (1,), layout, dtype=dtype) for length in lengths]
    assert_each(cases, assert_sum_is_the_tree)


@every_float
@pytest.mark.parametrize("map", MAPS)
def test_maps_are_not_fused_into_the_tree(map, dtype):
    cases = [Case((24, length), (1,), map=map, dtype=dtype) for length in LENGTHS]
    assert_each(varied(cases, layout=[contiguous, transposed]), assert_sum_is_the_tree)


@two_widths
@pytest.mark.parametrize("batch", [1, 6])
def test_several_trailing_dims_are_one_tree_in_any_layout(batch, dtype):
    sizes = [(2, 2), (3, 5), (7, 7), (40, 9), (9, 64), (33, 255), (70, 256), (256, 768), (512, 300)]
    cases = [Case((batch, *size), (1, 2), dtype=dtype) for size in sizes]
    orders = [stored_as(*order) for order in itertools.permutations(range(3))]
    layouts = [*orders, misaligned, trimmed, strided]
    assert_each(varied(cases, layout=layouts), assert_sum_is_the_tree)


@two_widths
def test_any_single_dim_is_the_same_tree(dtype):
    cases = [
        Case((outer, length, inner), (1,), dtype=dtype)
        for length in LENGTHS[:-1]
        for outer, inner in [(1, 3), (3, 8), (2, 131), (1, 1024)]
    ]
    assert_each(cases, assert_sum_is_the_tree)


@two_widths
def test_a_long_sum_is_the_tree_for_any_splits(dtype):
    cases = [Case((2**23 + 12_345,), (0,)), Case((2**18 + 77, 8), (0,))]
    splits = [None, 1, 3, 33, 1000, 5000]
    assert_each(varied(cases, splits=splits, dtype=[dtype]), assert_sum_is_the_tree)


@two_widths
@pytest.mark.parametrize("op", [*FOLDS, *WITH_INDICES])
def test_bits_do_not_depend_on_the_batch(op, dtype):
    def test(case):
        x = case.from_rows(sensitive_rows(case))
        whole = unrounded(case, x)
        for part in (slice(0, 1), slice(5, 8), slice(-17, None), slice(1, None, 2)):
            expected = [result[part] for result in whole]
            assert_same_results(unrounded(case, case.layout(x[part])), expected)

    cases = [Case((min(2**23 // n, 5000), n), (1,), op=op, dtype=dtype) for n in LENGTHS]
    assert_each(varied(cases, layout=[contiguous, transposed]), test)


def test_each_row_of_512_by_4096_alone():
    x = torch.randn(512, 4096, device="cuda")
    assert_same_bits(torch.stack([ops.sum(row) for row in x]), ops.sum(x, 1))


@two_widths
@every_fold
def test_bits_do_not_depend_on_splits(op, dtype):
    def test(case):
        x = case.from_rows(sensitive_rows(case))
        expected = unrounded(case, x)
        for splits in (1, 2, 3, 16, 100, 10**6):
            assert_same_results(unrounded(case, x, splits=splits), expected)

    cases = [Case((8, n), (1,), op=op, dtype=dtype) for n in (3, 100, 8193, 300_001)]
    assert_each(varied(cases, layout=[contiguous, transposed]), test)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
@every_fold
def test_bits_do_not_depend_on_the_layout(op, dtype):
    def test(case):
        rows = sensitive_rows(case)
        assert_same_results(unrounded(case, case.from_rows(rows)), unrounded(case, rows, (1,)))

    cases = [Case((8, length), (1,)) for length in LENGTHS]
    cases += [Case((2, 9, 100), (1, 2)), Case((96, 512), (0, 1))]
    assert_each(varied(cases, layout=LAYOUTS[1:], op=[op], dtype=[dtype]), test)


@two_widths
@pytest.mark.parametrize("op", ["sum", "prod", "logsumexp", "max.dim"])
def test_bits_do_not_depend_on_the_alignment(op, dtype):
    def test(case):
        x = case.from_rows(sensitive_rows(case))
        expected = unrounded(case, x)
        for elements in range(1, 16 // dtype.itemsize):
            assert_same_results(unrounded(case, misaligned(x, elements)), expected)

    cases = [Case((8, n), (1,)) for n in (4, 24, 100, 1024, 40_000)] + [Case((300, 64), (0,))]
    assert_each(varied(cases, op=[op], dtype=[dtype]), test)


@two_widths
def test_the_sign_of_an_extreme_zero_does_not_depend_on_the_layout(dtype):
    def test(case):
        rows = torch.randn(case.shape, dtype=dtype, device="cuda") * 0
        assert_same_bits(case.run(case.from_rows(rows)), case.run(rows))

    cases = [Case((32, length), (1,), dtype=dtype) for length in LENGTHS]
    assert_each(varied(cases, op=["amax", "amin"], layout=[misaligned, transposed]), test)


@two_widths
def test_trailing_zeros_do_not_change_a_sum(dtype):
    def test(case):
        rows = sensitive_rows(case)
        expected = unrounded(case, case.layout(rows))
        for zeros in (1, 2, 3, case.length, 9000):
            assert_same_results(unrounded(case, case.layout(F.pad(rows, (0, zeros)))), expected)

    cases = [Case((8, length), (1,), dtype=dtype) for length in LENGTHS]
    assert_each(varied(cases, layout=[contiguous, transposed]), test)


@every_fold
def test_accumulating_onto_zeros_gives_the_reductions_bits(op):
    def test(case):
        x = case.from_rows(sensitive_rows(case))
        expected = run(op, x, case.dims, True)
        out = torch.zeros_like(expected)
        ops.reduce_accumulate_(out, x, op)
        assert_same_bits(out, expected + 0.0)

    cases = [Case((8, length), (1,), op=op) for length in LENGTHS]
    assert_each(varied(cases, layout=[contiguous, transposed]), test)
