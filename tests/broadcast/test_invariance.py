"""The same bits every run and, on CUDA, whatever else is in the batch."""

import pytest
import torch
from support.broadcast import (
    BROADCAST_PATHS,
    OPS,
    PATHS,
    REDUCERS,
    Case,
    affordable,
    assert_each,
    ops,
    pairwise,
    rows,
    varied,
)
from support.compare import assert_same_bits, assert_same_results
from support.execution import cpu_threads
from support.layouts import WRITABLE_LAYOUTS


def rounding_operands(case, device):
    """Values whose sums show the order of their additions."""
    return [x.normal_() for x in case.operands(device)]


def test_same_bits_every_run(device):
    def test(case):
        operands = rounding_operands(case, device)
        first = case.result_and_gradients(operands)
        for _ in range(2 if device == "cpu" else 5):
            assert_same_results(case.result_and_gradients(operands), first)

    heavy = [Case((20_000, 300), (300,)), pairwise(300, 500, 200)]
    assert_each(affordable([*PATHS.values(), *heavy], device), test)


def test_same_bits_every_run_on_several_threads():
    case = pairwise(60, 50, 40)
    operands = rounding_operands(case, "cpu")
    with cpu_threads(2):
        assert_same_results(*(case.result_and_gradients(operands) for _ in range(2)))


@pytest.mark.cuda
@pytest.mark.parametrize("depth", [3, 8, 9, 31, 33, 100, 1500, 5000])
def test_a_pair_has_the_same_bits_in_any_batch(depth):
    """The parts take wide, narrow and shallow tiles and streams, split in several ways."""
    parts = [(20, 17), (20, 63), (20, 64), (200, 3), (3, 200), (5, 7), (300, 1), (1, 1)]

    def test(case):
        lhs, rhs = rounding_operands(case, "cuda")
        whole = case.run(lhs, rhs)
        for n, m in parts:
            assert_same_bits(case.run(lhs[-n:], rhs[:, -m:]), whole[-n:, -m:])

    cases = varied([pairwise(1100, 1050, depth)], op=["mul", "squared_diff"], reduce=REDUCERS)
    assert_each(cases + varied(cases[:2], dtype=[torch.bfloat16, torch.float64]), test)


@pytest.mark.cuda
def test_layout_does_not_show_in_a_trailing_reduction():
    def test(case):
        operands = rounding_operands(case, "cuda")
        for layout in WRITABLE_LAYOUTS:
            assert_same_bits(case.run(*map(layout, operands)), case.run(*operands))

    cases = [Case((40, 700), (700,), (1,)), Case((40, 9, 36), (9, 1), (1, 2)), pairwise(20, 30, 70)]
    assert_each(varied([*cases, pairwise(20, 70, 7)], reduce=["sum", "logsumexp"]), test)


@pytest.mark.cuda
def test_kernels_that_know_their_dtype_have_the_bits_of_the_general_ones():
    def test(case):
        lhs, rhs = rounding_operands(case, "cuda")
        rhs = rhs.bfloat16()
        assert_same_bits(case.run(lhs, rhs.float()), case.run(lhs, rhs))

    sums = [rows(9, length) for length in (15, 32, 33, 1000, 5000)]
    assert_each(varied([*BROADCAST_PATHS.values(), *sums], op=OPS), test)


@pytest.mark.cuda
def test_a_sum_has_the_bits_of_the_unfused_operators():
    def test(case):
        lhs, rhs, *weight = rounding_operands(case, "cuda")
        terms = ops.broadcast(lhs, rhs, case.op)
        expected = ops.sum(weight[0] * terms if weight else terms, case.dims)
        assert_same_bits(case.run(lhs, rhs, *weight), expected)

    cases = [pairwise(n, 20, depth) for n in (3, 70) for depth in (5, 77, 3000)]
    cases += [pairwise(20, 70, depth) for depth in (3, 7, 8, 9)]
    options = {"op": ["mul", "squared_diff"], "dtype": [torch.float32, torch.float64]}
    weighted = varied(cases[:6], weight=[(20, 1)])
    assert_each(varied(cases + weighted, **options), test)
