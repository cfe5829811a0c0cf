"""Example calls of the aggregates."""

import torch

from support.aggregates import (
    AXPY,
    MM,
    SMALLEST_FOR_CUBLAS,
    Batch,
    Item,
    integers,
    mixed_items,
    normal,
    ops,
)
from support.catalog import example, floats
from support.kernel_paths import KernelPath

PAIRS = [floats("length"), floats("rows", "columns")]


def paths_of(op):
    """One batch takes both sizes of launch and, in multi_mm, cuBLAS."""
    items = mixed_items(op) + [Item((2, 3, 2))] * 60 + [Item(SMALLEST_FOR_CUBLAS)] * (op == MM)
    fill = integers if op == MM else normal  # cuBLAS may add in another order on another stream.

    def call(firsts, *others):
        results = getattr(ops, op)(firsts, *others)
        return firsts if op == AXPY else results

    def make(device):
        return Batch(op, items, device, fill).arguments()

    return [KernelPath("mixed items", call, [make])]


@example("multi_dot", PAIRS, PAIRS, paths=paths_of("multi_dot"))
def dots(xs: list[torch.Tensor], ys: list[torch.Tensor]):
    return torch.ops.gpuops.multi_dot(xs, ys)


@example("multi_axpy_", PAIRS, PAIRS, floats(2), writes=["ys"], paths=paths_of("multi_axpy_"))
def axpys(ys: list[torch.Tensor], xs: list[torch.Tensor], alpha):
    torch.ops.gpuops.multi_axpy_(ys, xs, alpha)


@example(
    "multi_mm",
    [floats("rows", "depth"), floats("columns", "length")],
    [floats("depth", "columns"), floats("length", "width")],
    paths=paths_of("multi_mm"),
)
def products(lhs: list[torch.Tensor], rhs: list[torch.Tensor]):
    return torch.ops.gpuops.multi_mm(lhs, rhs)
