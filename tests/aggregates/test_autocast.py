"""What autocast does to these operators."""

import pytest
import torch
from support.aggregates import (
    AXPY,
    MM,
    REFERENCES,
    assert_same_items,
    check,
    mixed_items,
    ops,
)
from support.compare import HALF_DTYPES


@pytest.mark.parametrize("dtype", HALF_DTYPES, ids=str)
def test_products_autocast_as_mm_does(device, dtype):
    x = torch.randn(3, 3, device=device, requires_grad=True)
    lhs, rhs = [x, x.to(dtype), x.double()], [x, x, x.double()]
    with torch.autocast(device, dtype):
        results = ops.multi_mm(lhs, rhs)
        dtypes = [product.dtype for product in map(REFERENCES[MM], lhs, rhs)]
    assert [result.dtype for result in results] == dtypes
    cast = [x.to(each) for each in dtypes]
    assert_same_items(results, ops.multi_mm(cast, cast))
    assert torch.autograd.grad(results[0].sum(), x)[0].dtype == torch.float32


def test_autocast_leaves_dots_alone(device):
    x = torch.randn(5, device=device)
    lists = [x, x.bfloat16()], [x.half(), x.bfloat16()]
    with torch.autocast(device, torch.bfloat16):
        under_autocast = ops.multi_dot(*lists)
    assert_same_items([under_autocast], [ops.multi_dot(*lists)])


def test_autocast_leaves_the_in_place_operator_alone(device):
    with torch.autocast(device, torch.bfloat16):
        check(AXPY, mixed_items(AXPY), device)
