"""Calls that follow each other on a stream. tests/promises has the rest."""

import pytest
import torch
from support.aggregates import (
    integers,
    ops,
)
from support.execution import capture

pytestmark = pytest.mark.cuda


def test_a_call_waits_for_the_one_before():
    """The kernels may start early, and a graph leaves no gap between them."""
    size = 640
    y = integers((size, size), torch.float32, "cuda")
    x, identity, one = torch.ones_like(y), torch.eye(size, device="cuda"), y.new_ones(())
    start = y.double()

    def chain():
        sums = []
        for _ in range(10):
            ops.multi_axpy_([y], [x], one)
            (copy,) = ops.multi_mm([y], [identity])
            sums.append(ops.multi_dot([copy], [x]))
        return torch.cat(sums)

    graph, sums = capture(chain)
    graph.replay()
    assert sums.tolist() == [(start + step).sum().item() for step in range(1, 11)]
