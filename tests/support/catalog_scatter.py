"""Example calls of the scatters and of message passing."""

import torch

from support.catalog import Input, example, floats, ids

ROWS = floats("edges", "width")
INDEX = ids("edges", below="size")
# Only its length is used, which makes `size` dynamic.
SLOTS = floats("size", differentiable=False)
# They reach the bucket sort with whole and cut buckets, three merges, and the radix sort.
SCATTER_SIZES = [(20_011, 12, 1500), (300_000, 3, 1), (9001, 2, 1_100_000)]

NODES = floats("nodes", "heads", "width")
SOURCE = ids("edges", below="nodes")
TARGET = ids("edges", below="nodes")
GRAPH_SIZES = [(500, 2, 8, 20_011), (3, 3, 5, 30_000)]


def _offsets(shape, size_of):
    return torch.randint(size_of["edges"] + 1, shape).sort().values


@example(
    "scatter",
    ROWS,
    INDEX,
    SLOTS,
    variants=[{"reduce": "sum"}, {"reduce": "amin"}],
    sizes=SCATTER_SIZES,
)
def scatter_mean(src, index, slots):
    return torch.ops.gpuops.scatter(src, index, slots.size(0), "mean")


@example(
    "segment_reduce",
    floats("width", "edges"),
    Input(("bounds",), _offsets),
    variants=[{"reduce": "mean"}],
    sizes=[(5, 20_011, 30)],
)
def segment_maxima(src, offsets):
    return torch.ops.gpuops.segment_reduce(src, offsets, "amax", dim=1)


@example("scatter_softmax", ROWS, INDEX, SLOTS, sizes=[(20_011, 4, 30)])
def softmax_in_groups(src, index, slots):
    return torch.ops.gpuops.scatter_softmax(src, index, slots.size(0))


@example(
    "propagate",
    NODES,
    SOURCE,
    TARGET,
    floats("edges", "heads"),
    variants=[{"reduce": "mean", "weight": floats("edges")}, {"reduce": "amax"}],
    sizes=GRAPH_SIZES,
)
def attend(x, source, target, weight):
    return torch.ops.gpuops.propagate(x, source, target, x.size(0), weight=weight)


@example("_group_edges", SLOTS, INDEX, INDEX)
def group_edges(slots, source, target):
    return torch.ops.gpuops._group_edges(source, target, slots.size(0), slots.size(0))


@example("_scatter_softmax", ROWS, INDEX, SLOTS)
def graph_softmax(src, index, slots):
    return torch.ops.gpuops._scatter_softmax(src, index, slots.size(0))


@example("_propagate", NODES, SOURCE, TARGET, floats("edges"), sizes=GRAPH_SIZES)
def strongest_messages(x, source, target, weight):
    return torch.ops.gpuops._propagate(x, source, target, x.size(0), "amax", weight)


@example(
    "_scatter_into_",
    floats("size", "width"),
    ROWS,
    INDEX,
    writes=["table"],
    variants=[{"reduce": "amin", "include_self": False}],
    sizes=[(300, 4, 9001)],
)
def multiply_into(table, src, index):
    torch.ops.gpuops._scatter_into_(table, src, index, "prod", True)


@example("_edge_dots", NODES, NODES, SOURCE, TARGET)
def edge_dots(x, y, source, target):
    return torch.ops.gpuops._edge_dots(x, y, source, target, True)
