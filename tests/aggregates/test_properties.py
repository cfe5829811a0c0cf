"""Batches in combinations that nobody listed."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.aggregates import MM, OPERATORS, Item, check, first_layouts
from support.compare import FLOAT_DTYPES
from support.layouts import LAYOUTS

seeds = st.integers(0, 2**16)
dtypes = st.sampled_from(FLOAT_DTYPES)


@st.composite
def batches(draw, op, lengths, widths):
    """Each item has one dim from `lengths`: a product's depth, or any dim of a pair."""
    if op == MM:
        shapes = st.tuples(widths, lengths, widths)
    else:
        short = st.lists(st.integers(1, 4), max_size=3)
        shapes = st.builds(lambda x, xs: [x, *xs], lengths, short).flatmap(st.permutations)
    items = st.builds(
        Item,
        shapes.map(tuple),
        dtypes,
        st.sampled_from(first_layouts(op)),
        st.sampled_from(LAYOUTS),
    )
    return draw(st.lists(items, min_size=1, max_size=6))


@pytest.mark.parametrize("op", OPERATORS)
@settings(max_examples=50)
@given(data=st.data(), seed=seeds)
def test_any_small_batch(device, op, data, seed):
    torch.manual_seed(seed)
    check(op, data.draw(batches(op, st.integers(0, 40), st.integers(0, 20))), device)


@pytest.mark.cuda
@pytest.mark.parametrize("op", OPERATORS)
@given(data=st.data(), seed=seeds)
def test_any_batch_of_several_tiles(op, data, seed):
    torch.manual_seed(seed)
    check(op, data.draw(batches(op, st.integers(30, 9000), st.integers(1, 200))), "cuda")
