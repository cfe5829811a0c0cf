"""NaN, infinities, signed zeros, subnormals, ties, and tensors with no elements or no dims."""

import pytest
import torch
from support.compare import assert_same_bits, tensors_of
from support.reduce import (
    FOLDS,
    OPERATORS,
    WITH_INDICES,
    every_dtype,
    every_float,
    ops,
    run,
    values_of,
)
from support.reduce_cases import PATHS, assert_each, varied
from support.reduce_reference import as_rows, check

inf, nan = torch.inf, torch.nan
two_widths = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)


@pytest.mark.parametrize(
    ("planted", "dtype"),
    [
        ([nan, nan], torch.bfloat16),
        ([-nan], torch.float16),
        ([inf, nan], torch.float32),
        ([nan, -inf], torch.float64),
        ([inf, inf], torch.float32),
        ([inf, -inf], torch.float16),
        ([-inf], torch.bfloat16),
    ],
    ids=str,
)
def test_non_finite_values_reach_only_their_own_outputs(device, planted, dtype):
    def test(case):
        rows = as_rows(case.input(device), case.dims).clone()
        for value in planted:
            places = torch.randint(case.length, (len(rows[::2]), 1), device=device)
            rows[::2].scatter_(1, places, value)
        case.check(case.from_rows(rows))

    assert_each(varied(PATHS, op=OPERATORS, dtype=[dtype]), test)


@pytest.mark.parametrize("value", [-inf, inf, nan])
def test_all_elements_are_one_non_finite_value(device, value):
    """An infinity is also what an extremum pads with, and the padding must not win the tie."""
    cases = varied(PATHS, op=["amax", "amin", "logsumexp", "max.dim", "argmin"])
    assert_each(
        cases, lambda case: case.check(case.layout(torch.full(case.shape, value, device=device)))
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int8], ids=str)
def test_ties_go_to_the_first_index(device, dtype):
    def test(case):
        case.check(case.layout(torch.randint(3, case.shape, device=device).to(dtype)))

    assert_each(varied(PATHS, op=WITH_INDICES, dtype=[dtype]), test)


@every_float
@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_the_first_nan_wins(device, op, dtype):
    assert run(op, torch.tensor([1, nan, nan], dtype=dtype, device=device), (0,)).item() == 1


@two_widths
def test_negative_zeros(device, dtype):
    def test(case):
        x = case.layout(torch.full(case.shape, -0.0, dtype=dtype, device=device))
        is_negative = {"sum": False, "mean": False, "prod": case.length % 2}.get(case.op, True)
        result = values_of(case.run(x))
        assert_same_bits(result, torch.full_like(result, -0.0 if is_negative else 0.0))

    operators = ["sum", "mean", "prod", "amax", "amin", "max.dim"]
    assert_each(varied(PATHS, op=operators, dtype=[dtype]), test)


@two_widths
def test_the_two_zeros_tie_and_the_value_is_the_one_at_the_index(device, dtype):
    def test(case):
        x = case.layout(torch.randn(case.shape, dtype=dtype, device=device) * 0)
        values, _ = case.check(x)
        assert_same_bits(values, x.select(case.dims[0], 0))

    assert_each(varied(PATHS, op=["max.dim", "min.dim"], dtype=[dtype]), test)


@every_float
def test_subnormals_are_not_flushed(device, dtype):
    info = torch.finfo(dtype)
    steps = torch.randint(1, 9, (5, 40), dtype=torch.float64)
    x = (steps * (info.smallest_normal * info.eps)).to(dtype).to(device)
    for op in ("sum", "amax", "amin", "max.dim", "argmin"):
        for dim in (0, 1):
            check(op, x, (dim,), exactly=True)


@every_dtype
@pytest.mark.parametrize("op", ["sum", "mean", "prod", "logsumexp"])
def test_reducing_no_elements_gives_the_identity(device, op, dtype):
    options = {"dtype": torch.float32} if op == "mean" and not dtype.is_floating_point else {}
    for shape, dims in [((0,), (0,)), ((3, 0), (1,)), ((0, 300), (0,)), ((2, 3, 0), (0, 2))]:
        for keepdim in (False, True):
            check(op, torch.empty(shape, dtype=dtype, device=device), dims, keepdim, **options)


@pytest.mark.parametrize("op", [*FOLDS, *WITH_INDICES])
def test_no_outputs(device, op):
    for shape, dim in [((0, 5), 1), ((5, 0), 0), ((2, 0, 70_000), 2)]:
        for keepdim in (False, True):
            check(op, torch.empty(shape, device=device), (dim,), keepdim)


@pytest.mark.parametrize("op", OPERATORS)
def test_a_0d_tensor_has_one_dim_to_reduce(device, op):
    x = torch.tensor(-2.5, device=device)
    for dim in (0, -1):
        for keepdim in (False, True):
            results = tensors_of(run(op, x, (dim,), keepdim))
            expected = {"argmax": [0], "argmin": [0], "max.dim": [-2.5, 0], "min.dim": [-2.5, 0]}
            assert [result.tolist() for result in results] == expected.get(op, [-2.5])


def test_a_0d_tensor_is_mapped(device):
    assert ops.reduce(torch.tensor(-2.5, device=device), "amin", map="square").tolist() == 6.25
