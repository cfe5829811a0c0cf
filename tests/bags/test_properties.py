"""Sizes, types, options and layouts in combinations that nobody listed."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.bags import (
    ACCUMULATE,
    BACKWARD,
    CALLS,
    OPERATORS,
    bags_of,
    check,
    check_sparse_gradient,
    make_arguments,
)
from support.compare import FLOAT_DTYPES, HALF_DTYPES, INDEX_DTYPES
from support.embedding import takes, uniform, zipf
from support.layouts import WRITABLE_LAYOUTS

index_dtypes = st.sampled_from(INDEX_DTYPES)
factors = st.integers(-40, 40).map(lambda tenths: tenths / 10)
lengths = st.integers(0, 10) | st.integers(0, 400)


@pytest.mark.parametrize("op", OPERATORS)
@given(data=st.data())
def test_any_call_matches_the_reference(device, op, data):
    def draw(label, strategy):
        return data.draw(strategy, label=label)

    torch.manual_seed(draw("seed", st.integers(0, 2**16)))
    # A bag of one repeated row rounds with a bias, which `test_accuracy` bounds separately.
    rows, width = draw("rows", st.integers(30, 500)), draw("width", st.integers(1, 70))
    pattern = draw("pattern", st.sampled_from([uniform, zipf]))
    if draw("2-d", st.booleans()):
        shape = draw("shape", st.tuples(st.integers(0, 6), lengths))
        bags = {"indices": pattern(rows, shape[0] * shape[1], device).view(shape)}
    else:
        left_over = draw("left over", st.none() | lengths)
        sizes = draw("lengths", st.lists(lengths, max_size=12))
        bags = bags_of(sizes, rows, device, pattern, left_over=left_over)
        bags["offsets"] = bags["offsets"].to(draw("offset dtype", index_dtypes))
    bags["indices"] = bags["indices"].to(draw("index dtype", index_dtypes))

    mode = draw("mode", st.sampled_from([mode for name, mode in CALLS if name == op]))
    choices = {
        "padding_idx": st.integers(0, rows - 1),
        "scale_grad_by_freq": st.just(mode != "max"),
        "alpha": factors,
        "scale": st.builds(torch.tensor, factors, device=st.just(device)),
    }
    optional = {name: choice for name, choice in choices.items() if takes(op, name)}
    options = draw("options", st.fixed_dictionaries({}, optional=optional))

    dtype = draw("dtype", st.sampled_from(FLOAT_DTYPES))
    arguments = make_arguments(op, bags, rows, width, dtype, mode, **options)
    if op == ACCUMULATE and dtype in HALF_DTYPES and draw("float32 table", st.booleans()):
        arguments["table"] = torch.randn(rows, width, device=device)
    for name, value in arguments.items():
        if torch.is_tensor(value):
            arguments[name] = draw(f"layout of {name}", st.sampled_from(WRITABLE_LAYOUTS))(value)
    check(op, arguments)
    if op == BACKWARD and mode != "max":
        check_sparse_gradient(arguments)
