"""Steps in combinations that nobody listed."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from support.compare import INDEX_DTYPES
from support.layouts import WRITABLE_LAYOUTS
from support.word2vec import Step, check_step

seeds = st.integers(0, 2**16)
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
