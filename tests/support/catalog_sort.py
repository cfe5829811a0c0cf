"""Example calls of the sorts."""

import torch

from support.catalog import example, floats, ids
from support.kernel_paths import KernelPath
from support.sort import STRATEGIES, varied

KEYS = floats("rows", "columns")
TIED_KEYS = ids("rows", "columns", below="columns")


def paths_of(op):
    cases = varied(STRATEGIES, op=[op])
    return [KernelPath(str(case), case.run, [case.operands]) for case in cases]


@example("sort", KEYS, paths=paths_of("sort"))
def sorted_rows(x):
    return torch.ops.gpuops.sort(x)


@example("sort", floats("rows", "columns", "depth"))
def sorted_planes(x):
    return torch.ops.gpuops.sort(x, [0, 2], True, index_dtype=torch.int32)


@example(
    "sort_",
    KEYS,
    writes=["x"],
    variants=[{"dim": [0, 1], "descending": True}],
    paths=paths_of("sort_"),
)
def sort_columns(x):
    torch.ops.gpuops.sort_(x, [0])


@example("sort_by_key", KEYS, KEYS, paths=paths_of("sort_by_key"))
def sorted_pairs(keys, values):
    return torch.ops.gpuops.sort_by_key(keys, values, [0], True)


@example(
    "sort_by_key_",
    TIED_KEYS,
    KEYS,
    writes=["keys", "values"],
    variants=[{"keys": KEYS, "dim": [0, 1], "descending": True}],
    paths=paths_of("sort_by_key_"),
)
def sort_pairs(keys, values):
    torch.ops.gpuops.sort_by_key_(keys, values)
