"""Bad input raises an error that names the operator, before anything is written."""

import pytest
import torch
from support.sort import IN_PLACE, OPERATORS, Case, ops, words

BY_KEY = ("sort_by_key", "sort_by_key_")


def assert_refused(op, match, operands, *arguments, error=RuntimeError, **options):
    __tracebackhide__ = True
    before = [words(x).clone() for x in operands]
    with pytest.raises(error, match=rf"\b{op}\b.*{match}"):
        getattr(ops, op)(*operands, *arguments, **options)
    assert all(map(torch.equal, map(words, operands), before))


@pytest.mark.parametrize("op", OPERATORS)
def test_bad_dims(device, op):
    operands = Case((3, 4), op=op).operands(device)
    for dim in [2, -3, [0, 2]]:
        assert_refused(op, "dim", operands, dim, error=IndexError)
    for dim in [[], [0, 0], [1, -1]]:
        assert_refused(op, "dim", operands, dim, error=(RuntimeError, ValueError))


@pytest.mark.parametrize("op", OPERATORS)
def test_keys_with_no_order(device, op):
    for dtype in [torch.complex64, torch.uint32, torch.float8_e4m3fn]:
        keys, *values = Case((3, 4), op=op).operands(device)
        operands = [torch.zeros(keys.shape, dtype=dtype, device=device), *values]
        assert_refused(op, "(self|keys)", operands, error=(RuntimeError, TypeError))


def test_bad_index_dtype(device):
    errors = (RuntimeError, TypeError, ValueError)
    for shape, dtype in [((2, 3), torch.float32), ((2, 3), torch.int8), ((3, 10923), torch.int16)]:
        keys = torch.zeros(shape, device=device)
        assert_refused("sort", "index_dtype", [keys], [0, 1], index_dtype=dtype, error=errors)


def test_slice_too_long(device):
    keys = torch.zeros((), dtype=torch.int8, device=device).expand(2**16, 2**15)
    with pytest.raises((RuntimeError, ValueError), match=r"sort.*2147483647"):
        ops.sort(keys, [0, 1])


@pytest.mark.parametrize("op", BY_KEY)
def test_values_of_another_shape(device, op):
    keys = torch.randn(3, 4, device=device)
    for shape in [(4, 3), (4,), (1, 4), (3, 4, 1)]:
        values = torch.randn(shape, device=device)
        assert_refused(op, "values", [keys, values], error=(RuntimeError, ValueError))


@pytest.mark.parametrize("op", IN_PLACE)
def test_elements_that_overlap(device, op):
    memory = torch.randn(12, device=device)
    for overlapping in [memory[:4].expand(3, 4), memory.as_strided((3, 4), (2, 1))]:
        for place in range(2 if op in BY_KEY else 1):
            operands = Case((3, 4), op=op).operands(device)
            operands[place] = overlapping
            assert_refused(op, "(overlap|memory)", operands, error=(RuntimeError, ValueError))


def test_keys_that_overlap_values(device):
    memory = torch.randn(12, device=device)
    for operands in [(memory, memory), (memory[:8], memory[4:]), (memory[::2], memory[:6])]:
        assert_refused(
            "sort_by_key_", "(overlap|memory)", operands, error=(RuntimeError, ValueError)
        )
