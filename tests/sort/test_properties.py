"""Shapes, dims, types and layouts in combinations that nobody listed."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS
from support.sort import FILLS, IN_PLACE, KEY_DTYPES, OPERATORS, VALUE_OF_EACH_SIZE, Case, check

seeds = st.integers(0, 2**16)


@st.composite
def cases(draw, lengths):
    """One sorted dim has a size from `lengths`, and the others are short."""
    shape = draw(st.lists(st.integers(1, 5), max_size=3))
    place = draw(st.integers(0, len(shape)))
    shape.insert(place, draw(lengths))
    if math.prod(shape) > 2**20:
        shape, place = [shape[place], 2], 0
    dims = {place} | draw(st.sets(st.integers(0, len(shape) - 1), max_size=2))
    op = draw(st.sampled_from(OPERATORS))
    layouts = st.sampled_from(WRITABLE_LAYOUTS if op in IN_PLACE else LAYOUTS)
    return Case(
        tuple(shape),
        tuple(dim - len(shape) * draw(st.booleans()) for dim in sorted(dims)),
        op,
        dtype=draw(st.sampled_from(KEY_DTYPES)),
        descending=draw(st.booleans()),
        value_dtype=draw(st.sampled_from(VALUE_OF_EACH_SIZE)),
        index_dtype=draw(st.sampled_from([None, torch.int32])),
        layout=draw(layouts),
        value_layout=draw(layouts),
        fill=draw(st.sampled_from(FILLS)),
    )


@given(case=cases(st.integers(1, 150)), seed=seeds)
def test_any_short_sort(device, case, seed):
    torch.manual_seed(seed)
    check(case, device)


@pytest.mark.cuda
@settings(max_examples=300)
@given(case=cases(st.integers(100, 5000) | st.integers(5000, 150_000)), seed=seeds)
def test_any_long_sort(case, seed):
    torch.manual_seed(seed)
    check(case, "cuda")
