"""Example calls of the sorts."""

import torch

from support.catalog import example, floats, ids

KEYS = floats("rows", "columns")
TIED_KEYS = ids("rows", "columns", below="columns")


@example("sort", KEYS)
def sorted_rows(x):
    return torch.ops.gpuops.sort(x)


@example("sort", floats("rows", "columns", "depth"))
def sorted_planes(x):
    return torch.ops.gpuops.sort(x, [0, 2], True, index_dtype=torch.int32)


@example("sort_", KEYS, writes=["x"])
def sort_columns(x):
    torch.ops.gpuops.sort_(x, [0])


@example("sort_by_key", KEYS, KEYS)
def sorted_pairs(keys, values):
    return torch.ops.gpuops.sort_by_key(keys, values, [0], True)


@example("sort_by_key_", TIED_KEYS, KEYS, writes=["keys", "values"])
def sort_pairs(keys, values):
    torch.ops.gpuops.sort_by_key_(keys, values)
