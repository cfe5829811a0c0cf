"""multi_dot, multi_mm and PyTorch's equivalents, as functions of a flat list of operands."""

import pytest
import torch

from support.aggregates import DOT, MM, REFERENCES, Batch, Item, items_of, ops
from support.layouts import strided, transposed

differentiable = pytest.mark.parametrize("op", [DOT, MM])
SHAPES = {DOT: [(3,), (), (0,), (2, 2)], MM: [(2, 3, 1), (2, 0, 2), (0, 1, 2), (2, 2, 2)]}


def operands(op, device, dtype=torch.float64):
    *plain, last = SHAPES[op]
    batch = Batch(op, [*items_of(plain, dtype), Item(last, dtype, transposed, strided)], device)
    return tuple(x.detach() for x in batch.firsts + batch.seconds)


def ours(op):
    def call(*xs):
        results = getattr(ops, op)(xs[: len(xs) // 2], xs[len(xs) // 2 :])
        return (results,) if op == DOT else tuple(results)

    return call


def pytorchs(op):
    def call(*xs):
        results = tuple(map(REFERENCES[op], xs[: len(xs) // 2], xs[len(xs) // 2 :]))
        return (torch.stack(results),) if op == DOT else results

    return call


def loss_of(call):
    return lambda *xs: sum(result.sin().sum() for result in call(*xs))
