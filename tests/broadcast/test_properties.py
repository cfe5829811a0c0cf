"""Shapes, types, options and layouts in combinations that nobody listed."""

import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from support.broadcast import (
    FOLDS,
    INDEXERS,
    MAX_CPU_TERMS,
    OPERANDS,
    OPS,
    REDUCERS,
    Case,
    check,
    check_accumulate,
    make_out,
)
from support.compare import FLOAT_DTYPES
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS

sizes = st.integers(1, 9) | st.sampled_from([4, 8, 16, 20, 33, 64, 130])
dtypes = st.sampled_from(FLOAT_DTYPES)
mixed_dtypes = dtypes | st.tuples(dtypes, dtypes, dtypes)
layouts = st.sampled_from(LAYOUTS)
seeds = st.integers(0, 2**16)


@st.composite
def cases(draw, reducers, dtype=mixed_dtypes):
    shape = draw(st.lists(sizes, min_size=1, max_size=4))

    def operand():
        own = [draw(st.sampled_from([size, size, 1])) for size in shape]
        return tuple(own[draw(st.integers(0, len(shape)) | st.just(0)) :])

    lhs, rhs, reduce = operand(), operand(), draw(st.sampled_from(reducers))
    weight = operand() if reduce and draw(st.booleans()) else None
    whole = torch.broadcast_shapes(lhs, rhs, weight or ())
    assume(whole and whole.numel() <= 5 * MAX_CPU_TERMS)
    most = 1 if reduce in INDEXERS else None
    dims = st.lists(st.integers(0, len(whole) - 1), min_size=1, max_size=most, unique=True)
    names = st.sampled_from(OPERANDS[: 2 if weight is None else 3])
    return Case(
        lhs,
        rhs,
        tuple(draw(dims)) if reduce else (),
        reduce,
        draw(st.sampled_from(OPS)),
        weight,
        keepdim=draw(st.booleans()),
        dtype=draw(dtype),
        layout=draw(st.tuples(layouts, layouts, layouts)),
        wanted=tuple(draw(st.just(OPERANDS) | st.lists(names, min_size=1, unique=True))),
        ties=draw(st.booleans()),
    )


@given(case=cases([None]), seed=seeds)
def test_any_broadcast(device, case, seed):
    torch.manual_seed(seed)
    check(case, case.operands(device))


@given(case=cases(REDUCERS), seed=seeds)
def test_any_reduction(device, case, seed):
    torch.manual_seed(seed)
    check(case, case.operands(device))


@given(case=cases([None, *FOLDS], dtypes), layout=st.sampled_from(WRITABLE_LAYOUTS), seed=seeds)
def test_any_accumulation(device, case, layout, seed):
    torch.manual_seed(seed)
    check_accumulate(case, layout(make_out(case, case.dtype, device)), *case.operands(device))
