"""Bad arguments are named and refused before anything is written, and bad ids are never used."""

import pytest
import torch
from support.compare import INDEX_DTYPES
from support.embedding import (
    ACCUMULATE,
    BACKWARD,
    IN_PLACE,
    LOOKUP,
    OPERATORS,
    PATHS,
    SMALL,
    SORTED,
    SUMS,
    assert_refused,
    check,
    make_arguments,
    run,
)
from support.execution import assert_device_assertion

UNSORTED = (LOOKUP, BACKWARD, ACCUMULATE)
LIMIT = 4_000_000_000


# The operators, an argument, and how to spoil it.
BAD_TENSORS = {
    "1-d weight": ([LOOKUP], "weight", lambda x: x[0]),
    "3-d weight": ([LOOKUP], "weight", lambda x: x[None]),
    "integer weight": ([LOOKUP], "weight", lambda x: x.long()),
    "complex weight": ([LOOKUP], "weight", lambda x: x.cfloat()),
    "float indices": (UNSORTED, "indices", lambda x: x.float()),
    "int16 indices": (UNSORTED, "indices", lambda x: x.short()),
    "bool indices": (UNSORTED, "indices", lambda x: x.bool()),
    "0-d grad": (SUMS, "grad", lambda x: x[0, 0]),
    "1-d grad": (SUMS, "grad", lambda x: x[:, 0]),
    "3-d grad": (SUMS, "grad", lambda x: x.view(2, 15, -1)),
    "short grad": ([BACKWARD, ACCUMULATE], "grad", lambda x: x[1:]),
    "narrow grad": (IN_PLACE, "grad", lambda x: x[:, :1]),
    "integer grad": (SUMS, "grad", lambda x: x.int()),
    "float64 grad": (IN_PLACE, "grad", lambda x: x.double()),
    "1-d table": (IN_PLACE, "table", lambda x: x[0]),
    "3-d table": (IN_PLACE, "table", lambda x: x[None]),
    "integer table": (IN_PLACE, "table", lambda x: x.int()),
    "float16 table": (IN_PLACE, "table", lambda x: x.half()),
    "float64 table": (IN_PLACE, "table", lambda x: x.double()),
    "1-d scale": (IN_PLACE, "scale", lambda x: x[None]),
    "integer scale": (IN_PLACE, "scale", lambda x: x.long()),
    "2-d sorted_indices": ([SORTED], "sorted_indices", lambda x: x[None]),
    "float sorted_indices": ([SORTED], "sorted_indices", lambda x: x.float()),
    "2-d positions": ([SORTED], "positions", lambda x: x[None]),
    "short positions": ([SORTED], "positions", lambda x: x[1:]),
    "float positions": ([SORTED], "positions", lambda x: x.float()),
}


def good_arguments(op, device):
    scale = {"scale": torch.tensor(0.5, device=device)} if op in IN_PLACE else {}
    return SMALL.arguments(op, device, **scale)


@pytest.mark.parametrize(
    ("op", "name", "spoil"),
    [
        pytest.param(op, name, spoil, id=f"{op}-{label}")
        for label, (operators, name, spoil) in BAD_TENSORS.items()
        for op in operators
    ],
)
def test_bad_shape_or_dtype(device, op, name, spoil):
    arguments = good_arguments(op, device)
    assert_refused(op, arguments | {name: spoil(arguments[name])}, name)


@pytest.mark.parametrize(
    ("op", "name", "value"),
    [
        *((op, "padding_idx", value) for op in UNSORTED for value in (-1, SMALL.rows)),
        *((op, "row_offset", -1) for op in UNSORTED),
        (BACKWARD, "num_rows", -1),
        (BACKWARD, "num_rows", LIMIT + 1),
    ],
)
def test_bad_option(device, op, name, value):
    assert_refused(op, good_arguments(op, device) | {name: value}, name, value)


@pytest.mark.parametrize("op", UNSORTED)
def test_negative_padding_idx_in_a_shard(device, op):
    assert_refused(op, SMALL.arguments(op, device, padding_idx=-1, row_offset=2), "padding_idx", -1)


@pytest.mark.parametrize("dtype", [torch.int64, torch.complex64], ids=str)
def test_backward_to_a_type_that_is_not_float(device, dtype):
    assert_refused(BACKWARD, good_arguments(BACKWARD, device) | {"dtype": dtype}, "dtype")


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("table_dtype", [torch.bfloat16, torch.float64], ids=str)
def test_half_gradient_into_another_type_than_float32(device, op, table_dtype):
    arguments = SMALL.arguments(op, device, torch.float16)
    assert_refused(op, arguments | {"table": arguments["table"].to(table_dtype)}, "table", "grad")


def test_sorted_form_without_positions_needs_a_gradient_for_each_id(device):
    arguments = SMALL.arguments(SORTED, device, positions=None)
    assert_refused(SORTED, arguments | {"grad": arguments["grad"][1:]}, "grad")


@pytest.mark.parametrize("op", OPERATORS)
def test_too_many_ids(device, op):
    arguments = make_arguments(op, torch.zeros(1, dtype=torch.int64, device=device), 1, 0)
    for name in {"grad", "indices", "sorted_indices", "positions"}.intersection(arguments):
        arguments[name] = arguments[name].expand(LIMIT + 1, *arguments[name].shape[1:])
    assert_refused(op, arguments, LIMIT + 1)


@pytest.mark.parametrize("op", OPERATORS)
def test_row_limit(device, op):
    no_ids = torch.zeros(0, dtype=torch.int64, device=device)
    assert run(op, make_arguments(op, no_ids, LIMIT, 0)).numel() == 0
    assert_refused(op, make_arguments(op, no_ids, LIMIT + 1, 0), LIMIT + 1)


# Each takes a [40, 12] buffer and returns arguments in place of `SMALL`'s.
OVERLAPS = {
    "expanded rows": lambda b: {"table": b[0, :6].expand(11, 6)},
    "expanded columns": lambda b: {"table": b[:11, :1].expand(11, 6)},
    "sliding rows": lambda b: {"table": b.as_strided((11, 6), (3, 1))},
    "grad, dense": lambda b: {"table": b.view(-1, 6)[:11], "grad": b.view(-1, 6)[10:40]},
    "grad, strided": lambda b: {"table": b[:11, :6], "grad": b[:30, 5:11]},
    "scale": lambda b: {"table": b.view(-1, 6)[:11], "scale": b[1, 1]},
}
NEIGHBOURS = {
    "one after the other": lambda b: {"table": b.view(-1, 6)[:11], "grad": b.view(-1, 6)[11:41]},
    "side by side": lambda b: {"table": b[:11, :6], "grad": b[:30, 6:]},
}


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("views", OVERLAPS.values(), ids=list(OVERLAPS))
def test_overlap_is_refused(device, op, views):
    overlapping = views(torch.randn(40, 12, device=device))
    assert_refused(op, good_arguments(op, device) | overlapping, *overlapping)


@pytest.mark.parametrize(
    ("op", "name"), [(ACCUMULATE, "indices"), (SORTED, "sorted_indices"), (SORTED, "positions")]
)
def test_ids_inside_the_table_are_refused(device, op, name):
    arguments = good_arguments(op, device)
    ids = arguments["table"].zero_().view(-1).view(torch.int32)[: SMALL.count]
    assert_refused(op, arguments | {name: ids}, "table", name)


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("views", NEIGHBOURS.values(), ids=list(NEIGHBOURS))
def test_sharing_a_buffer_is_not_overlap(device, op, views):
    check(op, good_arguments(op, device) | views(torch.randn(40, 12, device=device)))


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("count", [3, 100_000])
@pytest.mark.parametrize(
    ("bad_id", "dtype"),
    [
        *((bad_id, dtype) for bad_id in (-1, 5) for dtype in INDEX_DTYPES),
        *((bad_id, torch.int64) for bad_id in (2**32 + 1, 1 - 2**32, -(2**63))),
    ],
    ids=str,
)
def test_id_out_of_range_on_the_cpu(op, count, bad_id, dtype):
    ids = torch.randint(5, [count], dtype=dtype)
    ids[-1] = bad_id
    name = "sorted_indices" if op == SORTED else "indices"
    assert_refused(op, make_arguments(op, ids, 5, 4), name, bad_id, error=IndexError)


@pytest.mark.parametrize("op", OPERATORS)
def test_any_id_is_out_of_range_without_rows(op):
    assert_refused(op, make_arguments(op, torch.tensor([0]), 0, 4), error=IndexError)


@pytest.mark.parametrize("position", [-1, SMALL.count, 2**32 + 1])
def test_position_out_of_range_on_the_cpu(position):
    arguments = good_arguments(SORTED, "cpu")
    arguments["positions"][-1] = position
    assert_refused(SORTED, arguments, "positions", position, error=IndexError)


@pytest.mark.parametrize("at", [1, 4096, 32_768, 99_999])
def test_unsorted_ids_on_the_cpu(at):
    arguments = make_arguments(SORTED, torch.ones(100_000, dtype=torch.int64), 2, 4)
    arguments["sorted_indices"][at] = 0
    assert_refused(SORTED, arguments, "sorted_indices")


CALLS = {
    LOOKUP: "ops.embedding(table, ids)",
    BACKWARD: "ops.embedding_backward(grad, ids, len(table))",
    ACCUMULATE: "ops.embedding_accumulate_(table, grad, ids)",
    SORTED: "ops.embedding_accumulate_sorted_(table, grad, ids, positions)",
}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("op", "path", "fault"),
    [
        (LOOKUP, "rank_sort", "ids[-1] = 2**32 + 1"),
        (BACKWARD, "private_tables", "ids[-1] = 2**32 + 1"),
        (BACKWARD, "shared_rows", "ids[-1] = -1"),
        (BACKWARD, "rank_sort", "ids[-1] = len(table)"),
        (ACCUMULATE, "bucket_sort", "ids[-1] = -1"),
        (ACCUMULATE, "cub_sort", "ids[-1] = 2**32 + 1"),
        (SORTED, "rank_sort", "ids[-1] = 2**32 + 1"),
        (SORTED, "rank_sort", "positions[-1] = len(grad)"),
        (SORTED, "bucket_sort", "ids[4096:] = 0"),
    ],
)
def test_bad_value_is_a_device_assertion(op, path, fault):
    rows, count, width = PATHS[path]
    setup = f"""
        table = torch.zeros({rows}, {width}, device="cuda")
        grad = torch.ones({count}, {width}, device="cuda")
        ids = torch.ones({count}, dtype=torch.int64, device="cuda")
        positions = torch.arange({count}, device="cuda")
        {fault}
    """
    assert_device_assertion(setup, CALLS[op])
