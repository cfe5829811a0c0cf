"""Bad arguments are named and refused before anything is written, and bad values are never used."""

import pytest
import torch
from support.bags import (
    ACCUMULATE,
    BACKWARD,
    DOTS,
    MAX,
    OPERATORS,
    POOL,
    every_call,
    make_arguments,
    mode_name,
    small_arguments,
)
from support.embedding import assert_refused
from support.execution import assert_device_assertion

WITH_MODE = (POOL, BACKWARD, ACCUMULATE)
WITH_WEIGHT = (POOL, MAX, DOTS)
WITH_GRAD = (BACKWARD, ACCUMULATE, DOTS)

# The operators, an argument, and how to spoil it.
BAD_ARGUMENTS = {
    "1-d weight": (WITH_WEIGHT, "weight", lambda x: x[0]),
    "integer weight": (WITH_WEIGHT, "weight", lambda x: x.long()),
    "1-d table": ([ACCUMULATE], "table", lambda x: x[0]),
    "float16 table": ([ACCUMULATE], "table", lambda x: x.half()),
    "expanded table": ([ACCUMULATE], "table", lambda x: x[:1].expand_as(x)),
    "float indices": (OPERATORS, "indices", lambda x: x.float()),
    "0-d indices": (OPERATORS, "indices", lambda x: x[0]),
    "2-d indices with offsets": (OPERATORS, "indices", lambda x: x[None]),
    "no offsets": (OPERATORS, "offsets", lambda x: None),
    "2-d offsets": (OPERATORS, "offsets", lambda x: x[:, None]),
    "float offsets": (OPERATORS, "offsets", lambda x: x.float()),
    "short grad": (WITH_GRAD, "grad", lambda x: x[1:]),
    "1-d grad": (WITH_GRAD, "grad", lambda x: x[:, 0]),
    "integer grad": (WITH_GRAD, "grad", lambda x: x.int()),
    "narrow grad": ([ACCUMULATE, DOTS], "grad", lambda x: x[:, :1]),
    "float64 grad": ([DOTS], "grad", lambda x: x.double()),
    "short weights": (WITH_MODE, "per_sample_weights", lambda x: x[1:]),
    "float64 weights": (WITH_MODE, "per_sample_weights", lambda x: x.double()),
    "negative padding_idx": (OPERATORS, "padding_idx", lambda x: -1),
    "large padding_idx": (OPERATORS, "padding_idx", lambda x: 11),
    "negative num_rows": ([BACKWARD], "num_rows", lambda x: -1),
}


@pytest.mark.parametrize(
    ("op", "name", "spoil"),
    [
        pytest.param(op, name, spoil, id=f"{op}-{label}")
        for label, (operators, name, spoil) in BAD_ARGUMENTS.items()
        for op in operators
    ],
)
def test_bad_argument(device, op, name, spoil):
    arguments = small_arguments(op, "weighted", device)
    assert_refused(op, arguments | {name: spoil(arguments[name])}, name)


@pytest.mark.parametrize("op", WITH_MODE)
def test_options_that_a_mode_does_not_take(device, op):
    weighted, maxima = (small_arguments(op, mode, device) for mode in ("weighted", "max"))
    assert_refused(op, maxima | {mode_name(op): "median"}, mode_name(op), "median")
    assert_refused(op, weighted | {mode_name(op): "mean"}, "per_sample_weights", mode_name(op))
    assert_refused(op, maxima | {"scale_grad_by_freq": True}, "scale_grad_by_freq")
    if op == POOL:
        assert_refused(op, maxima | {"sparse": True}, "sparse")


def test_bad_max_positions(device):
    arguments = small_arguments(BACKWARD, "max", device)
    winners = arguments["max_positions"]
    for bad in (None, winners.long(), winners[1:], winners[:, 1:]):
        assert_refused(BACKWARD, arguments | {"max_positions": bad}, "max_positions")
    assert_refused(BACKWARD, arguments | {"mode": "sum"}, "max_positions")


@pytest.mark.parametrize("op", [BACKWARD, ACCUMULATE])
@pytest.mark.parametrize("position", [99, -2, 0], ids=["past the ids", "negative", "another bag's"])
def test_a_max_position_outside_its_bag(op, position):
    arguments = small_arguments(op, "max", "cpu")
    arguments["max_positions"] = small_arguments(BACKWARD, "max", "cpu")["max_positions"]
    arguments["max_positions"][-1, -1] = position
    assert_refused(op, arguments, "max_positions", position, error=IndexError)


def test_last_offset_is_missing(device):
    arguments = small_arguments(POOL, "sum", device, include_last_offset=True)
    assert_refused(POOL, arguments | {"offsets": arguments["offsets"][:0]}, "offsets")


@pytest.mark.parametrize(("mode", "count"), [("max", 2**31), ("sum", 4_000_000_001)])
def test_too_many_ids(device, mode, count):
    ids = torch.zeros(1, 1, dtype=torch.int64, device=device).expand(1, count)
    assert_refused(POOL, make_arguments(POOL, {"indices": ids}, 1, 0, mode=mode), count)


@pytest.mark.parametrize("name", ["grad", "indices", "offsets", "per_sample_weights"])
def test_argument_inside_the_table_is_refused(device, name):
    arguments = small_arguments(ACCUMULATE, "weighted", device)
    like = arguments[name]
    memory = arguments["table"].zero_().view(-1).view(like.dtype)
    inside = memory[: like.numel()].view(like.shape)
    assert_refused(ACCUMULATE, arguments | {name: inside}, "table", name)


@every_call
def test_bad_values_on_the_cpu(op, mode):
    for name, place, value, error in [
        ("indices", -1, 11, IndexError),
        ("indices", -1, -1, IndexError),
        ("indices", -1, 2**32 + 1, IndexError),
        ("offsets", -1, 31, IndexError),
        ("offsets", -1, 2**32 + 20, IndexError),
        ("offsets", 3, -1, IndexError),
        ("offsets", 0, 1, RuntimeError),
        ("offsets", -1, 2, RuntimeError),
    ]:
        arguments = small_arguments(op, mode, "cpu")
        arguments[name][place] = value
        assert_refused(op, arguments, name, value, error=error)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("ops.embedding_bag(table, ids, offsets)", "ids[-1] = 2**32 + 1"),
        ("ops.embedding_bag(table, ids, offsets)", "offsets[-1] = 2**32 + 300"),
        ("ops.embedding_bag_accumulate_(table, grad, ids, offsets)", "offsets[-1] = 5"),
        ("ops.embedding_bag_backward(grad, ids, offsets, 5)", "ids[-1] = 5"),
        (
            "ops.embedding_bag_backward(grad, ids, offsets, 5, 'max', max_positions=winners)",
            "winners = offsets.int()[:, None].repeat(1, 8); winners[1, 7] = 300",
        ),
    ],
)
def test_bad_value_is_a_device_assertion(statement, fault):
    setup = f"""
        table, grad = torch.zeros(5, 8, device="cuda"), torch.ones(3, 8, device="cuda")
        ids = torch.ones(400, dtype=torch.int64, device="cuda")
        offsets = torch.tensor([0, 10, 300], device="cuda")
        {fault}
    """
    assert_device_assertion(setup, statement)
