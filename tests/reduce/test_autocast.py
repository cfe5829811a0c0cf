"""What autocast does to these operators."""

import pytest
import torch
from support.compare import HALF_DTYPES, assert_same_bits, assert_same_results, tensors_of
from support.reduce import (
    every_fold,
    every_operator,
    ops,
    run,
    values_of,
)


@every_operator
@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_autocast_gives_the_namesakes_dtype(device, op, dtype):
    for input_dtype in (dtype, torch.float32, torch.float64, torch.int32):
        if op == "mean" and input_dtype == torch.int32:
            continue
        x = (3 * torch.rand(7, device=device)).to(input_dtype)
        with torch.autocast(device, dtype):
            result = run(op, x, (0,))
            # On no elements, PyTorch's product has no kernel to compile.
            theirs = x[:0].prod(0) if op == "prod" else run(op, x, (0,), namespace=torch)
        assert [y.dtype for y in tensors_of(result)] == [y.dtype for y in tensors_of(theirs)]
        is_widened = input_dtype == dtype and values_of(result).dtype == torch.float32
        assert_same_results(result, run(op, x.float() if is_widened else x, (0,)))


@every_fold
def test_autocast_treats_reduce_as_its_op(device, op):
    x = torch.rand(7, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        assert_same_bits(ops.reduce(x, op), getattr(ops, op)(x))


def test_autocast_leaves_a_given_dtype_and_an_accumulation_alone(device):
    x, out = torch.ones(3, 4, device=device).bfloat16(), torch.ones(4, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        assert_same_bits(ops.sum(x, 0, dtype=x.dtype), 3 * out)
        ops.reduce_accumulate_(out, x)
    assert out.tolist() == [4] * 4
