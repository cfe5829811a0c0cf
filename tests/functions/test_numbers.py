"""A plain number promotes as in PyTorch, and reaches the operator unrounded."""

import itertools

import numpy as np
import pytest
import torch
from support.compare import FLOAT_DTYPES, assert_same_bits
from torch.testing import assert_close

import torch_ops

DTYPES = (*FLOAT_DTYPES, torch.int32, torch.int64)
NUMBERS = (3, 2.5, True, np.float32(0.5), np.int32(2))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (3,)])
def test_operand_promotes_as_in_pytorch(device, shape, dtype):
    x = torch.full(shape, 4, dtype=dtype, device=device)
    for number, op in itertools.product(NUMBERS, ["add", "mul", "div"]):
        assert_close(torch_ops.broadcast(x, number, op), getattr(torch, op)(x, number))
    assert_close(torch_ops.broadcast(7, x, "sub"), 7 - x)


def test_two_numbers():
    assert_same_bits(torch_ops.broadcast(2, 3, "add"), torch.tensor(5))
    assert_same_bits(torch_ops.broadcast(2, 0.25, "mul"), torch.tensor(0.5))


@pytest.mark.parametrize("shape", [(), (3,)])
def test_number_keeps_its_digits(device, shape):
    def full(value, dtype):
        return torch.full(shape, value, dtype=dtype, device=device)

    for x, number, op, expected in [
        (full(1, torch.float64), 0.1, "mul", 0.1),
        (full(1, torch.int64), 2**60, "add", 2**60 + 1),
        (full(0.25, torch.float16), 65536.0, "mul", 16384),
        (full(1, torch.float32), 1e300, "mul", torch.inf),
    ]:
        assert_same_bits(torch_ops.broadcast(x, number, op), full(expected, x.dtype))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_number_in_the_other_broadcasts(device, shape, dtype):
    x = torch.full(shape, 4, dtype=dtype, device=device)
    expected = (0.5 * (x - 1)).sum(-1, keepdim=True)
    assert_same_bits(torch_ops.broadcast_reduce(x, 1, "sub", "sum", -1, True, weight=0.5), expected)

    out = torch.ones_like(expected)
    torch_ops.broadcast_reduce_accumulate_(out, x, 1, "sub", "sum", weight=0.5)
    assert_same_bits(out, expected + 1)

    out = torch.ones_like(x)
    torch_ops.broadcast_accumulate_(out, 0.5, x, "mul")
    assert_same_bits(out, 1 + 0.5 * x)


def test_0d_float_decides_the_dtype_beside_integers(device):
    counts = torch.tensor([1, 2], device=device)
    half = torch.tensor(2, dtype=torch.float16, device=device)
    result = torch_ops.broadcast_reduce(counts, half, "mul", "sum", 0, True, weight=0.5)
    assert_same_bits(result, (0.5 * (counts * half)).sum(0, keepdim=True))


def test_0d_cpu_tensor_and_a_number_join_any_device(device):
    out = torch.ones(2, device=device)
    torch_ops.broadcast_accumulate_(out, torch.tensor(4.0), 0.5, "mul")
    assert_same_bits(out, torch.full_like(out, 3))


@pytest.mark.parametrize("shape", [(), (3,)])
def test_gradient_passes_a_number(device, shape):
    x = torch.ones(shape, device=device, requires_grad=True)
    torch_ops.broadcast(x, 4, "squared_diff").sum().backward()
    assert_same_bits(x.grad, torch.full_like(x, -6))


def test_factors_of_updates_keep_their_digits(device):
    ones = torch.ones(1, 1, dtype=torch.float64, device=device)
    ids = torch.zeros(1, dtype=torch.int64, device=device)
    tables = [torch.zeros_like(ones) for _ in range(4)]
    torch_ops.embedding_accumulate_(tables[0], ones, ids, alpha=2, scale=0.1)
    torch_ops.embedding_accumulate_sorted_(tables[1], ones, ids, alpha=2, scale=0.1)
    torch_ops.embedding_bag_accumulate_(tables[2], ones, ids[None], alpha=2, scale=0.1)
    torch_ops.multi_axpy_(tables[3:], [ones], 0.2)
    assert [table.item() for table in tables] == [0.2] * 4


def test_axpy_of_no_items_takes_a_number():
    assert torch_ops.multi_axpy_([], [], 0.5) is None


def test_the_operator_refuses_what_is_not_a_number():
    x = torch.ones(1, 1)
    with pytest.raises(RuntimeError, match="'rhs'"):
        torch_ops.broadcast(x, "2", "add")
    with pytest.raises(RuntimeError, match="'alpha'"):
        torch_ops.multi_axpy_([x], [x], [0.5])
    with pytest.raises(RuntimeError, match="'scale'"):
        torch_ops.embedding_accumulate_(x, x.clone(), torch.tensor([0]), scale="2")
