"""Strided, expanded, misaligned, empty and 0-d tensors."""

import pytest
import torch
from support.compare import FLOAT_DTYPES
from support.embedding import (
    ACCUMULATE,
    BACKWARD,
    IN_PLACE,
    LOOKUP,
    OPERATORS,
    SMALL,
    SORTED,
    check,
    check_operators,
    every_path,
    make_arguments,
    uniform,
    zipf,
)
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, misaligned, strided, trimmed

TENSORS = {
    LOOKUP: ["weight", "indices"],
    BACKWARD: ["grad", "indices"],
    ACCUMULATE: ["table", "grad", "indices"],
    SORTED: ["table", "grad", "sorted_indices", "positions"],
}


@pytest.mark.parametrize(
    ("op", "name", "layout"),
    [
        (op, name, layout)
        for op in OPERATORS
        for name in TENSORS[op]
        for layout in (WRITABLE_LAYOUTS if name == "table" else LAYOUTS)[1:]
    ],
)
def test_each_layout_of_each_argument(device, op, name, layout):
    for rows, depth in [(50, 7), (6, 900), (300, 900)]:
        ids = zipf(rows, 15 * depth, device).view(3, 5, depth)
        arguments = make_arguments(op, ids, rows, 8, torch.bfloat16)
        check(op, arguments | {name: layout(arguments[name])})


@every_path
def test_every_argument_strided(device, problem):
    for op in OPERATORS:
        arguments = problem.arguments(op, device, torch.float16)
        check(op, arguments | {name: strided(arguments[name]) for name in TENSORS[op]})


@pytest.mark.sanitize
@pytest.mark.parametrize("layout", [misaligned, trimmed])
@pytest.mark.parametrize("elements", [1, 2, 4])
def test_vectors_follow_the_least_aligned_argument(device, layout, elements):
    ids = uniform(40, 200, device)
    for op in OPERATORS:
        for name in {"weight", "table", "grad"}.intersection(TENSORS[op]):
            arguments = make_arguments(op, ids, 40, 32, torch.float16)
            check(op, arguments | {name: layout(arguments[name], elements)})


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("name", ["table", "grad"])
@pytest.mark.parametrize("elements", [1, 2, 4])
def test_alignment_with_two_element_sizes(device, op, name, elements):
    table = torch.randn(40, 32, device=device)
    arguments = make_arguments(op, uniform(40, 200, device), 40, 32, torch.bfloat16, table=table)
    check(op, arguments | {name: misaligned(arguments[name], elements)})


@pytest.mark.parametrize("op", IN_PLACE)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_scale_is_an_element_of_a_larger_tensor(device, op, dtype):
    scale = misaligned(torch.tensor(0.5, dtype=dtype, device=device))
    check(op, SMALL.arguments(op, device, scale=scale))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0), (0, 3), (2, 1, 3, 1, 2)], ids=str)
@pytest.mark.parametrize("width", [0, 1, 5])
def test_degenerate_shapes(device, shape, width):
    check_operators(torch.randint(4, shape, device=device), 4, width)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_with_many_dims(device, layout):
    for op in (LOOKUP, BACKWARD, ACCUMULATE):
        arguments = make_arguments(op, torch.randint(9, [2] * 10, device=device), 9, 2)
        names = {"grad", "indices"}.intersection(arguments)
        check(op, arguments | {name: layout(arguments[name]) for name in names})


@pytest.mark.parametrize(("count", "options"), [(0, {}), (5, {"row_offset": 2})], ids=str)
def test_table_without_rows(device, count, options):
    check_operators(torch.arange(count, device=device), 0, 4, **options)
