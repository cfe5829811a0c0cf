"""Shapes, strides, dims, types and options in combinations that nobody listed."""

import math

import torch
from hypothesis import given, note, settings
from hypothesis import strategies as st
from support.compare import FLOAT_DTYPES
from support.layouts import WRITABLE_LAYOUTS
from support.reduce import DTYPES, FOLDS, MAPS, every_fold, every_operator
from support.reduce_cases import Case
from support.reduce_reference import check_accumulate

MAX_ELEMENTS = 100_000
sizes = st.integers(1, 9) | st.sampled_from([16, 32, 64, 256]) | st.integers(1, 3000)


@st.composite
def shapes(draw):
    shape = []
    for _ in range(draw(st.integers(1, 5))):
        shape.append(min(draw(sizes), MAX_ELEMENTS // math.prod(shape)))
    return tuple(draw(st.permutations(shape)))


@st.composite
def layouts(draw, shape):
    """Dims in any order, some with gaps or a step, from any offset. Gaps hold NaN or zero."""
    strides, extent = [0] * len(shape), draw(st.sampled_from([1, 1, 1, 2]))
    for dim in draw(st.just(range(len(shape))[::-1]) | st.permutations(range(len(shape)))):
        strides[dim] = extent
        extent = extent * shape[dim] + draw(st.sampled_from([0, 0, 0, 1, 8]))
    offset = draw(st.just(0) | st.integers(0, 17))

    def layout(tensor):
        buffer = tensor.new_full([offset + extent], torch.nan if tensor.is_floating_point() else 0)
        return buffer.as_strided(shape, strides, offset).copy_(tensor)

    layout.__name__ = f"strides {strides} from {offset}"
    return layout


@st.composite
def cases(draw, op, dtypes):
    torch.manual_seed(draw(st.integers(0, 2**16)))
    shape = draw(shapes())
    any_dim, whole = st.integers(0, len(shape) - 1), st.just(range(len(shape)))
    options = {}
    if op in FOLDS:
        dims = st.sets(any_dim, min_size=1)
        options["map"] = draw(st.sampled_from(list(MAPS)))
        options["splits"] = draw(st.none() | st.integers(1, 300))
    elif op in ("max", "min"):
        dims = whole
    else:
        dims = st.tuples(any_dim) if op.endswith(".dim") else st.tuples(any_dim) | whole
    dtype = draw(st.sampled_from(FLOAT_DTYPES if op == "mean" else dtypes))
    dims = tuple(sorted(draw(dims)))
    case = Case(shape, dims, draw(layouts(shape)), op=op, dtype=dtype, **options)
    note(str(case))
    return case


@every_operator
@settings(max_examples=60)
@given(data=st.data())
def test_any_call_matches_the_reference(device, op, data):
    case = data.draw(cases(op, DTYPES))
    keepdim = op not in ("max", "min") and data.draw(st.booleans(), label="keepdim")
    case.check(case.input(device), keepdim=keepdim)


@every_fold
@settings(max_examples=30)
@given(data=st.data())
def test_any_accumulation_matches_the_reference(device, op, data):
    case = data.draw(cases(op, FLOAT_DTYPES))
    shape = [1 if dim in case.dims else size for dim, size in enumerate(case.shape)]
    dtypes = [case.dtype, torch.promote_types(case.dtype, torch.float32)]
    out = torch.randn(shape, dtype=data.draw(st.sampled_from(dtypes)), device=device)
    out = data.draw(st.sampled_from(WRITABLE_LAYOUTS), label="layout of out")(out)
    check_accumulate(out, case.input(device), op, case.map)
