"""Example calls of the selections."""

import functools

import torch

from support.catalog import example, floats
from support.kernel_paths import KernelPath
from support.select import STRATEGIES


def _keys(slices, length, k, device):
    return torch.randn(slices, length, device=device, requires_grad=True), k


def _clouds(queries, points, width, k, device):
    x, y = (torch.randn(n, width, device=device, requires_grad=True) for n in (queries, points))
    return x, y, k


TOPK_PATHS = [
    KernelPath(name, torch.ops.gpuops.topk, [functools.partial(_keys, *sizes)])
    for name, sizes in STRATEGIES.items()
]
NEAREST_PATHS = [
    KernelPath(name, torch.ops.gpuops.nearest, [functools.partial(_clouds, *sizes)])
    for name, sizes in {"split": (70, 5000, 3, 5), "wide, in two passes": (9, 300, 40, 150)}.items()
]


@example(
    "topk",
    floats("rows", "columns"),
    variants=[{"dim": 0, "largest": False, "index_dtype": torch.int32}],
    paths=TOPK_PATHS,
)
def best_of_rows(x):
    return torch.ops.gpuops.topk(x, 3)


@example("topk", floats("rows", "columns"))
def least_of_columns(x):
    return torch.ops.gpuops.topk(x, 2, 0, False, index_dtype=torch.int32)


@example(
    "nearest",
    floats("queries", "width"),
    floats("points", "width"),
    variants=[{"metric": "l1"}, {"metric": "dot"}],
    paths=NEAREST_PATHS,
)
def neighbours(x, y):
    return torch.ops.gpuops.nearest(x, y, 3)


@example("nearest", floats("clouds", "queries", 4), floats("clouds", "points", 4))
def largest_products(x, y):
    return torch.ops.gpuops.nearest(x, y, 2, "dot")
