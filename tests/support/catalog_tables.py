"""Example calls of the lookups behind EmbeddingTables."""

import torch

from support.catalog import Input, example, floats, ids

TABLES = [floats("rows", 8), floats("rows", 3)]
IDS = ids("count", below="rows")


def _offsets(shape, size_of):
    offsets = torch.randint(size_of["count"] + 1, shape).sort().values
    offsets[0] = 0
    return offsets


OFFSETS = Input((25,), _offsets)  # Three features, and a batch of eight.


@example(
    "_pool_tables",
    TABLES,
    IDS,
    OFFSETS,
    variants=[{"means": [0, 0], "per_sample_weights": floats("count")}],
    sizes=[(500, 40_000)],
)
def pool_tables(tables: list[torch.Tensor], indices, offsets):
    return torch.ops.gpuops._pool_tables(tables, indices, offsets, [0, 1, 0], [0, 1], None)


@example("_stack_ids", floats("rows", differentiable=False), IDS, OFFSETS)
def stack_ids(_slots, indices, offsets):
    rows = 1000  # torch.jit.trace cannot record a list of sizes. _pool_tables' backward has them.
    return torch.ops.gpuops._stack_ids(
        indices, offsets, None, [rows, rows, rows], [0, 1, 0], [0, rows, -1], [0, 8, 11], 19,
        2 * rows, torch.float32,
    )  # fmt: skip


@example("_table_dots", TABLES, IDS, OFFSETS, floats(8, 19))
def table_dots(tables: list[torch.Tensor], indices, offsets, grad):
    return torch.ops.gpuops._table_dots(grad, tables, indices, offsets, [0, 1, 0])
