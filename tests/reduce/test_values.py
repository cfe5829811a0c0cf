"""Every operator, dtype and option against the reference, on every way through the kernels."""

import pytest
import torch
from support.compare import FLOAT_DTYPES, HALF_DTYPES, assert_same_bits, assert_same_results
from support.layouts import contiguous
from support.reduce import (
    DTYPES,
    EXTREMA,
    FOLDS,
    INTEGER_DTYPES,
    OPERATORS,
    TAKE_DTYPE,
    every_dtype,
    every_float,
    every_fold,
    every_operator,
    ops,
    run,
    usual_dims,
    values_of,
)
from support.reduce_cases import PATHS, Case, assert_each, check_each, varied
from support.reduce_reference import check


@every_dtype
def test_every_operator_on_every_path(device, dtype):
    check_each(varied(PATHS, op=OPERATORS, dtype=[dtype]), device)


@pytest.mark.parametrize("map", ["abs", "square"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_maps_on_every_path(device, map, dtype):
    check_each(varied(PATHS, op=FOLDS, map=[map], dtype=[dtype]), device)


@every_fold
def test_maps_in_every_dtype(device, op):
    shapes = [Case((9, 70), (0,)), Case((9, 70), (1,))]
    check_each(varied(shapes, op=[op], map=["identity", "abs", "square"], dtype=DTYPES), device)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int32], ids=str)
@pytest.mark.parametrize("op", ["amax", "min.dim", "argmax"])
def test_the_extremum_is_found_wherever_it_lies(device, op, dtype):
    def test(case):
        for first_place in (0, -case.outputs, case.length // 2):
            outputs = torch.arange(case.outputs, device=device)
            rows = torch.zeros(case.outputs, case.length, dtype=dtype, device=device)
            rows[outputs, (outputs + first_place) % case.length] = 1 if "max" in op else -1
            case.check(case.from_rows(rows))

    assert_each(varied(PATHS, op=[op], dtype=[dtype]), test)


@every_operator
def test_keepdim_and_negative_dims(device, op):
    x = torch.randn(3, 4, 5, device=device)
    dims = usual_dims(op, 3)
    backwards = tuple(dim - 3 for dim in reversed(dims))
    for keepdim in [False] if op in ("max", "min") else [False, True]:
        assert_same_results(run(op, x, backwards, keepdim), check(op, x, dims, keepdim))


@every_fold
def test_ways_to_name_the_dims(device, op):
    x = torch.randn(3, 4, 5, device=device)
    operator, whole = getattr(ops, op), check(op, x, (0, 1, 2))
    for result in (operator(x), operator(x, None), operator(x, []), ops.reduce(x, op)):
        assert_same_bits(result, whole)
    assert_same_bits(operator(x, keepdim=True), whole.view(1, 1, 1))
    assert_same_bits(operator(x, 1), check(op, x, (1,)))
    assert_same_bits(ops.reduce(x, op, 1), operator(x, 1))


@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_no_dim_gives_an_index_into_the_flattened_tensor(device, op):
    x = torch.randn(5, 6, 7, device=device).permute(2, 0, 1)
    assert_same_bits(getattr(ops, op)(x), check(op, x.flatten(), (0,)))
    check(op, x, (0, 1, 2), keepdim=True)


@pytest.mark.parametrize("op", TAKE_DTYPE)
def test_dtype_converts_the_elements_first(device, op):
    for source in DTYPES:
        x = (torch.rand(4, 7, device=device) * 3).to(source)
        for dtype in FLOAT_DTYPES if op == "mean" else DTYPES:
            check(op, x, (1,), dtype=dtype)


@every_fold
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_half_input_with_a_float32_result(device, op, dtype):
    cases = varied(PATHS, op=[op], dtype=[dtype], map=["square"])
    assert_each(cases, lambda case: case.check(case.input(device), dtype=torch.float32))


@pytest.mark.parametrize("dtype", INTEGER_DTYPES, ids=str)
def test_integer_limits(device, dtype):
    limits = torch.iinfo(dtype)
    rows = [[limits.min] * 37, [limits.max] * 37, [limits.max - 1] * 36 + [limits.max]]
    x = torch.tensor(rows, dtype=dtype, device=device)
    for op in ("sum", "prod", *EXTREMA):
        check(op, x, usual_dims(op, 2) if op in ("max", "min") else (1,))


def test_integer_maps_are_computed_in_int64(device):
    x = torch.tensor([-128, 100, 3], dtype=torch.int8, device=device)
    assert ops.reduce(x, "sum", map="abs").item() == 231
    assert ops.reduce(x, "sum", map="square").item() == 128**2 + 100**2 + 9
    assert ops.reduce(x, "amin", map="abs").item() == 3
    assert ops.reduce(x[1:], "amax", map="square").item() == 100**2 % 256


@every_float
def test_the_input_is_untouched_and_never_returned(device, dtype):
    x = torch.randn(6, 1, dtype=dtype, device=device)
    before = contiguous(x)
    for op in (*FOLDS, "max.dim"):
        result = run(op, x, (1,), True)
        values_of(result).zero_()
        assert_same_bits(x, before)
