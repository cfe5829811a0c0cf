"""Sizes, types, options and layouts in combinations that nobody listed."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.compare import FLOAT_DTYPES, HALF_DTYPES, INDEX_DTYPES
from support.embedding import ID_PATTERNS, IN_PLACE, OPERATORS, check, make_arguments, takes
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS

float_dtypes = st.sampled_from(FLOAT_DTYPES)
factors = st.integers(-40, 40).map(lambda tenths: tenths / 10)
row_counts = st.integers(1, 40) | st.integers(1, 3000) | st.integers(60_000, 70_000)
id_shapes = st.lists(st.integers(0, 12), max_size=3) | st.tuples(
    st.integers(1, 4), st.integers(1, 5000)
)


@pytest.mark.parametrize("op", OPERATORS)
@given(data=st.data())
def test_any_call_matches_the_reference(device, op, data):
    def draw(label, strategy):
        return data.draw(strategy, label=label)

    torch.manual_seed(draw("seed", st.integers(0, 2**16)))
    rows, shape = draw("rows", row_counts), draw("shape", id_shapes)
    count = math.prod(shape)
    width = draw("width", st.integers(1, min(300, 500_000 // max(rows, count))))
    dtype = draw("dtype", float_dtypes)

    choices = {
        "row_offset": st.integers(0, rows),
        "padding_idx": st.integers(0, rows - 1),
        "scale_grad_by_freq": st.booleans(),
        "dtype": float_dtypes,
        "alpha": factors,
        "scale": st.builds(torch.tensor, factors, dtype=float_dtypes, device=st.just(device)),
    }
    optional = {name: choice for name, choice in choices.items() if takes(op, name)}
    options = draw("options", st.fixed_dictionaries({}, optional=optional))

    pattern = draw("pattern", st.sampled_from(ID_PATTERNS))
    if "row_offset" in options:
        ids = pattern(2 * rows + 2, count, device) - 1
    else:
        ids = pattern(rows, count, device)
    ids = ids.view(shape).to(draw("index dtype", st.sampled_from(INDEX_DTYPES)))

    arguments = make_arguments(op, ids, rows, width, dtype) | options
    if op in IN_PLACE and dtype in HALF_DTYPES and draw("float32 table", st.booleans()):
        arguments["table"] = torch.randn(rows, width, device=device)
    for name, value in arguments.items():
        if torch.is_tensor(value):
            # A repeated gradient rounds with a bias, which `test_accuracy` bounds separately.
            layouts = WRITABLE_LAYOUTS if name in ("table", "grad", "positions") else LAYOUTS
            arguments[name] = draw(f"layout of {name}", st.sampled_from(layouts))(value)
    check(op, arguments)
