"""The in-place operators."""

import pytest
import torch
from support.broadcast import (
    FOLDS,
    OPS,
    PATHS,
    Case,
    affordable,
    assert_each,
    check_accumulate,
    make_out,
    ops,
    varied,
)
from support.compare import FLOAT_DTYPES, HALF_DTYPES, INDEX_DTYPES, assert_same_bits
from support.layouts import WRITABLE_LAYOUTS, whole_storage

BOTH = [Case((3, 1, 8), (4, 8)), Case((3, 1, 8), (4, 8), (2,), "sum", weight=(4, 1))]


def check_all(cases, device, out_dtype=None):
    def test(case):
        out = make_out(case, out_dtype or case.dtype, device)
        check_accumulate(case, out, *case.operands(device))

    assert_each(cases, test)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_adds_and_rounds_once(device, dtype):
    cases = BOTH[:1] + varied(BOTH[1:], reduce=FOLDS)
    check_all(varied(cases, op=OPS, dtype=[dtype]), device)


def test_float32_takes_half_precision_operands(device):
    check_all(varied(BOTH, op=["mul", "div"], dtype=HALF_DTYPES), device, torch.float32)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_every_path_writes_only_its_out(device, layout):
    def test(case):
        out = layout(make_out(case, case.dtype, device))
        gaps = whole_storage(out).isnan()
        check_accumulate(case, out, *case.operands(device))
        assert_same_bits(whole_storage(out).isnan(), gaps)

    dtypes = [torch.float32] if device == "cpu" else [torch.bfloat16, torch.float32]
    assert_each(varied(affordable(PATHS.values(), device), dtype=dtypes), test)


def test_reduces_as_sum_to_size_would(device):
    for shape, dims in [((), (0, 1, 2)), ((8,), (0, 1)), ((4, 1), (0, 2)), ((3, 1, 8), (1,))]:
        case = Case((3, 1, 8), (4, 8), dims, "sum")
        check_accumulate(case, torch.ones(shape, device=device), *case.operands(device))


def test_out_of_the_whole_shape_reduces_nothing(device):
    lhs, rhs = BOTH[0].operands(device)
    out = torch.ones(3, 4, 8, device=device)
    ops.broadcast_reduce_accumulate_(out, lhs, rhs, "mul", "sum")
    assert_same_bits(out, 1 + lhs * rhs)


@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_integers(device, dtype):
    out, lhs, rhs = (
        torch.randint(99, s, dtype=dtype, device=device) for s in [(5, 8), (5, 1), (8,)]
    )
    expected = out + lhs * rhs
    ops.broadcast_accumulate_(out, lhs, rhs, "mul")
    assert_same_bits(out, expected)


def test_out_may_be_an_operand_of_an_elementwise_update(device):
    out, rhs = Case((70, 100), (100,)).operands(device)
    expected = out + out * rhs
    ops.broadcast_accumulate_(out, out, rhs, "mul")
    assert_same_bits(out, expected)


def test_a_sum_of_nothing_leaves_out_alone(device):
    out, empty = torch.ones(3, 1, device=device), torch.ones(3, 0, device=device)
    ops.broadcast_reduce_accumulate_(out, empty, empty, "add", "sum")
    assert out.eq(1).all()
