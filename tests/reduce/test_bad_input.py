"""Bad arguments are named and refused before anything is written."""

import contextlib

import pytest
import torch
from support.compare import assert_same_bits
from support.reduce import (
    EXTREMA,
    FOLDS,
    TAKE_DTYPE,
    WITH_INDICES,
    can_reduce,
    every_fold,
    every_operator,
    ops,
    run,
)
from support.reduce_reference import check


@pytest.fixture(params=["cpu", "meta", pytest.param("cuda", marks=pytest.mark.cuda)])
def x(request):
    """On the meta device too, so that a compiled program is refused when it is traced."""
    return torch.ones(3, 4, device=request.param)


def refused(op, *words, error=RuntimeError):
    """The message starts with the operator and has each of `words`."""
    lookaheads = "".join(rf"(?=.*(?<!\w)(?:{word})(?!\w))" for word in words)
    return pytest.raises(error, match=rf"^gpuops::{op.removesuffix('.dim')}(\.dim)?: {lookaheads}")


@pytest.mark.parametrize("op", [*FOLDS, *WITH_INDICES])
def test_dim_out_of_range(x, op):
    for tensor, dim in [(x, 2), (x, -3), (x, 2**40), (x[0, 0], 1), (x[0, 0], -2)]:
        with refused(op, "dim", dim, error=IndexError):
            run(op, tensor, (dim,))


@every_fold
def test_repeated_dim(x, op):
    for dims in [(1, 1), (0, -2)]:
        with refused(op, "dim"):
            run(op, x, dims)


@pytest.mark.parametrize("op", EXTREMA)
def test_an_extremum_of_no_elements(x, op):
    for empty, dims in [(x[:, :0], (1,)), (x[:0, :0], (0,)), (x[:0], (0, 1))]:
        if can_reduce(op, 2, dims):
            with refused(op, "self", error=(IndexError, RuntimeError)):
                run(op, empty, dims)


@every_operator
@pytest.mark.parametrize("dtype", ["complex64", "float8_e4m3fn", "uint32"])
def test_unsupported_dtype(x, op, dtype):
    with refused(op, "self", dtype):
        run(op, x.new_empty(3, dtype=getattr(torch, dtype)), (0,))


@pytest.mark.parametrize("op", TAKE_DTYPE)
def test_unsupported_result_dtype(x, op):
    with refused(op, "dtype", "complex64"):
        run(op, x, (0,), dtype=torch.complex64)


def test_an_integer_mean(x):
    with refused("mean", "int32"):
        ops.mean(x.int())
    with refused("mean", "dtype", "int64"):
        ops.mean(x, dtype=torch.int64)
    with refused("reduce", "bool"):
        ops.reduce(x.bool(), "mean")


def test_a_complex_mean_is_told_the_dtypes(x):
    with refused("mean", "int64, but is complex64"):
        ops.mean(x.cfloat())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"op": "median"}, ["op", "median", "logsumexp"]),
        ({"op": "argmax"}, ["op", "argmax", "amax"]),
        ({"map": "cube"}, ["map", "cube", "square"]),
        ({"splits": 0}, ["splits", "0"]),
        ({"splits": -4}, ["splits", "-4"]),
    ],
    ids=str,
)
def test_bad_options_of_reduce(x, options, words):
    with refused("reduce", *words):
        ops.reduce(x, **{"op": "sum"} | options)


def test_64_dims_is_the_limit(device):
    x = torch.randn(2, 3, device=device)
    assert_same_bits(ops.sum(x.view(2, *[1] * 62, 3), -1).flatten(), check("sum", x, (1,)))
    with refused("sum", "self", "64", "65"):
        ops.sum(x.view(2, *[1] * 63, 3))


@contextlib.contextmanager
def accumulation_refused(out, *words, error=RuntimeError):
    before = out.clone()
    with refused("reduce_accumulate_", *words, error=error):
        yield
    if not out.is_meta:
        assert_same_bits(out, before)


@pytest.mark.parametrize("shape", [(3,), (2, 4), (4, 3), (1, 3, 4), (0,)], ids=str)
def test_out_must_broadcast_to_self(x, shape):
    out = x.new_ones(shape)
    with accumulation_refused(out, "out", "self", "3, 4"):
        ops.reduce_accumulate_(out, x)


@pytest.mark.parametrize(
    ("out_dtype", "dtype"),
    [
        ("float16", "float32"),
        ("float16", "bfloat16"),
        ("float32", "float64"),
        ("int64", "float32"),
    ],
)
def test_out_must_hold_selfs_dtype(x, out_dtype, dtype):
    out = x[0].to(getattr(torch, out_dtype), copy=True)
    with accumulation_refused(out, "out", out_dtype, dtype):
        ops.reduce_accumulate_(out, x.to(getattr(torch, dtype)))


def test_bad_options_of_an_accumulation(x):
    out = x.new_ones(4)
    with accumulation_refused(out, "op", "median", "sum"):
        ops.reduce_accumulate_(out, x, "median")
    with accumulation_refused(out, "map", "cube", "abs"):
        ops.reduce_accumulate_(out, x, map="cube")
    with accumulation_refused(out, "self", error=(IndexError, RuntimeError)):
        ops.reduce_accumulate_(out, x[:0], "amax")


def test_out_must_not_overlap(device):
    x = torch.randn(4, 4, device=device)
    for out in (x[1], x[:, :1], x.t(), x.new_ones(1).expand(4)):
        with accumulation_refused(out, "out", "overlap"):
            ops.reduce_accumulate_(out, x)
