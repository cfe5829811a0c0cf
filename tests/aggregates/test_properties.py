"""Batches and steps in combinations that nobody listed."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.aggregates import MM, OPERATORS, Item, Step, check, check_step, first_layouts
from support.compare import FLOAT_DTYPES, INDEX_DTYPES
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS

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


count_ranges = st.tuples(st.integers(0, 2), st.integers(2, 40))
steps = st.builds(
    Step,
    examples=st.integers(0, 9),
    width=st.integers(1, 140),
    inputs=count_ranges,
    targets=count_ranges,
    hierarchical=st.booleans(),
    disjoint=st.booleans(),
    update_out=st.booleans(),
    rows=st.integers(1, 9),
    in_layout=st.sampled_from(WRITABLE_LAYOUTS),
    out_layout=st.sampled_from(WRITABLE_LAYOUTS),
    id_dtype=st.sampled_from(INDEX_DTYPES),
    offset_dtype=st.sampled_from(INDEX_DTYPES),
)


@given(step=steps, seed=seeds)
def test_any_word2vec_step(device, step, seed):
    torch.manual_seed(seed)
    check_step(step, device)
