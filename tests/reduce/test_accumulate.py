"""`reduce_accumulate_`: which dims it reduces, what it adds and where it writes."""

import itertools

import pytest
import torch
from support.compare import HALF_DTYPES, assert_same_bits
from support.layouts import WRITABLE_LAYOUTS, whole_storage
from support.reduce import FOLDS, MAPS, every_fold, ops
from support.reduce_cases import PATHS, assert_each, small_integers, varied
from support.reduce_reference import check_accumulate


def make_out(case, dtype, device):
    shape = [1 if dim in case.dims else size for dim, size in enumerate(case.shape)]
    return small_integers(shape, dtype, device)


@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [
        (torch.float16, torch.float16),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.float32),
        (torch.float64, torch.float64),
    ],
    ids=str,
)
def test_every_op_on_every_path(device, dtype, out_dtype):
    def test(case):
        check_accumulate(make_out(case, out_dtype, device), case.input(device), case.op)

    assert_each(varied(PATHS, op=FOLDS, dtype=[dtype]), test)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_integers(device, dtype):
    def test(case):
        check_accumulate(make_out(case, dtype, device), case.input(device), case.op)

    assert_each(varied(PATHS, op=["sum", "amax"], dtype=[dtype]), test)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS[1:])
def test_a_strided_out_is_written_and_its_gaps_are_not(device, layout):
    def test(case):
        out = layout(make_out(case, case.dtype, device))
        check_accumulate(out, case.input(device))
        assert int(whole_storage(out).isfinite().sum()) == out.numel()

    assert_each(varied(PATHS[:-1], dtype=[torch.bfloat16, torch.float32]), test)


@every_fold
def test_reduces_as_sum_to_size_would(device, op):
    x = torch.randn(3, 4, 5, device=device)
    shapes = [(), (1,), (5,), (4, 1), (4, 5), (3, 1, 5), (1, 4, 1), (1, 1, 1), (3, 4, 5)]
    for shape, map in itertools.product(shapes, MAPS):
        check_accumulate(torch.randn(shape, device=device), x, op, map)


def test_the_default_is_a_plain_sum(device):
    out = torch.ones(2, device=device)
    ops.reduce_accumulate_(out, out.new_tensor([[1, -2], [3, -4]]))
    assert out.tolist() == [5, -5]


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_rounds_once(device, dtype):
    """The sum is 2049, which neither half type holds."""

    def test(case):
        rows = torch.zeros(case.outputs, case.length, dtype=dtype, device=device)
        rows[:, 0], rows[:, -1] = 2048, 1
        out = make_out(case, dtype, device).fill_(-2048)
        ops.reduce_accumulate_(out, case.from_rows(rows))
        assert_same_bits(out, torch.ones_like(out))

    assert_each(varied(PATHS, dtype=[dtype]), test)


@pytest.mark.parametrize("op", ["sum", "mean", "prod", "logsumexp"])
def test_empty_and_0d_tensors(device, op):
    for out_shape, shape in [((3,), (0, 3)), ((3, 1), (3, 0)), ((0,), (4, 0)), ((), ())]:
        out, x = torch.randn(out_shape, device=device), torch.randn(shape, device=device)
        check_accumulate(out, x, op)


def test_out_and_self_may_be_apart_in_one_tensor(device):
    matrix = torch.randn(40, 9, device=device)
    check_accumulate(matrix[:, :1], matrix[:, 1:])
    check_accumulate(matrix[0], matrix[1:])


def test_out_may_be_self_in_an_elementwise_update(device):
    x = torch.randn(40, 9, device=device)
    check_accumulate(x, x, map="square")
