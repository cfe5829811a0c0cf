"""Offsets that do not fit in 32 bits."""

import pytest
import torch
from support.aggregates import ops
from support.memory import require_memory

pytestmark = [pytest.mark.cuda, pytest.mark.large]

ROWS, WIDTH = 2**21 + 3, 1024


def test_items_past_2_to_the_31_elements():
    require_memory("cuda", 30)
    y = torch.zeros(ROWS, WIDTH, dtype=torch.bfloat16, device="cuda")
    y[0, 0], y[-1, -1] = 1, 2
    ones = y.new_ones(()).expand_as(y)
    assert ops.multi_dot([y, y.T], [y, ones.T]).tolist() == [5, 3]

    ops.multi_axpy_([y], [y], y.new_ones(()))
    ops.multi_axpy_([y[:, 1:]], [y[:, 1:]], y.new_ones(()))
    assert (y[0, 0], y[-1, -1], y.sum()) == (2, 8, 10)

    deep, far_apart = ops.multi_mm([y.T, y[:: ROWS - 1]], [ones[:, :1], ones[:WIDTH, :1]])
    assert deep.flatten().tolist() == [2] + [0] * (WIDTH - 2) + [8]
    assert far_apart.flatten().tolist() == [2, 8]
