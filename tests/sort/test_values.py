"""Every dtype, direction and layout, bit for bit, under each strategy."""

import math

import pytest
import torch
from support.compare import FLOAT_DTYPES, assert_same_bits, bits
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS
from support.memory import poisoned_memory
from support.sort import (
    FILLS,
    IN_PLACE,
    KEY_DTYPES,
    KEY_OF_EACH_SIZE,
    OPERATORS,
    STRATEGIES,
    VALUE_OF_EACH_SIZE,
    Case,
    check_each,
    mixed,
    ops,
    rows_and_columns,
    varied,
    with_random,
)

BOTH = (False, True)


@pytest.mark.parametrize("descending", BOTH)
def test_indices_are_those_of_pythons_sort(device, descending):
    for dtype in KEY_DTYPES:
        keys = mixed([200], dtype, device)
        ranks = [(True, 0) if math.isnan(x) else (False, x) for x in keys.tolist()]
        expected = sorted(range(200), key=ranks.__getitem__, reverse=descending)
        assert ops.sort(keys, 0, descending)[1].tolist() == expected, dtype


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_every_key_dtype(device, dtype):
    check_each(varied(STRATEGIES, op=OPERATORS, dtype=[dtype], descending=BOTH), device)


@pytest.mark.parametrize("fill", FILLS)
def test_ties_and_ordered_input(device, fill):
    cases = varied(STRATEGIES, fill=[fill], op=["sort", "sort_"], dtype=KEY_OF_EACH_SIZE)
    check_each(with_random(cases, descending=BOTH), device)


@pytest.mark.parametrize(
    "value_dtype", [*VALUE_OF_EACH_SIZE, torch.bool, torch.float32, torch.complex64], ids=str
)
def test_every_value_size(device, value_dtype):
    cases = varied(STRATEGIES, op=["sort_by_key", "sort_by_key_"], value_dtype=[value_dtype])
    check_each(with_random(cases, dtype=KEY_OF_EACH_SIZE, value_layout=WRITABLE_LAYOUTS), device)


def test_narrow_indices(device):
    cases = varied(STRATEGIES, index_dtype=[torch.int32])
    cases += varied([*STRATEGIES[:4], *rows_and_columns(2**15, 1)], index_dtype=[torch.int16])
    check_each(varied(cases, dtype=KEY_OF_EACH_SIZE), device)


@pytest.mark.parametrize("op", OPERATORS)
def test_every_layout(device, op):
    layouts = WRITABLE_LAYOUTS if op in IN_PLACE else LAYOUTS
    cases = varied(STRATEGIES, op=[op], layout=layouts)
    check_each(with_random(cases, value_layout=layouts, dtype=KEY_OF_EACH_SIZE), device)


@pytest.mark.parametrize("op", OPERATORS)
def test_several_dims(device, op):
    cases = varied([Case((3, 4, 5, 6))], dim=[1, (1, 2), (0, 2), (-1, 0), (3, 1, 0), (0, 1, 2, 3)])
    cases += [Case((3, 50, 4, 700), (1, 3)), Case((200, 2, 190, 3), (0, 2))]
    cases += [Case((1025, 2, 1025), (0, 2)), Case((2, 1025, 1025), (1, 2))]
    cases = varied(cases, op=[op], layout=WRITABLE_LAYOUTS)
    check_each(with_random(cases, value_layout=WRITABLE_LAYOUTS, dtype=KEY_OF_EACH_SIZE), device)


def test_more_dims_than_a_kernel_can_index(device):
    cases = varied([Case((2,) * 10)], dim=[0, 4, tuple(range(9)), tuple(range(10))])
    check_each(varied(cases, op=OPERATORS, layout=WRITABLE_LAYOUTS[:4]), device)


def test_empty_and_single_elements(device):
    cases = varied([Case(shape) for shape in [(), (0,), (1,), (0, 3), (3, 0), (5, 1)]], dim=[0, -1])
    check_each(varied(cases, op=OPERATORS, dtype=[torch.float32, torch.int64]), device)


def test_nothing_depends_on_fresh_memory(device):
    with poisoned_memory(device, 1 << 20):
        check_each(varied(STRATEGIES, op=OPERATORS), device)


def test_keys_may_be_their_own_values_out_of_place(device):
    keys = mixed([3, 50], torch.float32, device)
    assert_same_bits(*ops.sort_by_key(keys, keys))


def test_conjugate_values_stay_conjugate(device):
    keys = torch.tensor([2, 0, 1], device=device)
    values = torch.tensor([1j, 2j, 3j], device=device).conj()
    assert ops.sort_by_key(keys, values)[1].tolist() == [-2j, -3j, -1j]
    ops.sort_by_key_(keys, values)
    assert values.tolist() == [-2j, -3j, -1j]


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_negative_nans_come_last(device, dtype):
    keys = torch.randn(129, dtype=dtype, device=device)
    places = [0, 5, 31, 64, 100, 128]
    bits(keys)[places] = -1
    values, indices = ops.sort(keys)
    assert indices[-6:].tolist() == places
    assert_same_bits(values[-6:], keys[places])
    assert ops.sort(keys, 0, True)[1][:6].tolist() == places


def test_descending_keeps_ties_in_order(device):
    keys = torch.tensor([1, 2, 1, 2], device=device)
    assert ops.sort(keys, descending=True)[1].tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize("descending", BOTH)
def test_signed_zeros_do_not_move(device, descending):
    keys = torch.tensor([0.0, -0.0, 0.0], device=device)
    values, indices = ops.sort(keys, 0, descending)
    assert indices.tolist() == [0, 1, 2]
    assert_same_bits(values, keys)
    ops.sort_(values, 0, descending)
    assert_same_bits(values, keys)
