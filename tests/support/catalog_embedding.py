"""Example calls of the embedding and bag operators."""

import torch

from support.catalog import Input, example, floats, ids

TABLE = floats("rows", "width")
GRAD = floats("count", "width")
IDS = ids("count", below="rows")
SORTED_IDS = ids("count", below="rows", ascending=True)


def _offsets(shape, size_of):
    offsets = torch.randint(size_of["count"], shape).sort().values
    offsets[0] = 0
    offsets[-1] = size_of["count"] - 1  # As the last offset, it leaves an id over.
    return offsets


OFFSETS = Input(("bags",), _offsets)
BAG_GRAD = floats("bags", "width")
EQUAL_BAGS = ids("bags", "length", below="rows")
WINNERS = Input(
    ("bags", "width"),
    lambda shape, size_of: (
        torch.randint(size_of["length"], shape)
        + size_of["length"] * torch.arange(shape[0])[:, None]
    ).int(),
)


@example("embedding", TABLE, ids("batch", "length", below="rows"))
def lookup(weight, indices):
    return torch.ops.gpuops.embedding(weight, indices)


@example("embedding", TABLE, IDS)
def lookup_with_options(weight, indices):
    return torch.ops.gpuops.embedding(weight, indices, 3, scale_grad_by_freq=True, row_offset=2)


@example(
    "embedding_backward",
    floats("rows", "width", differentiable=False),
    GRAD,
    IDS,
)
def dense_gradient(table, grad, indices):
    return torch.ops.gpuops.embedding_backward(grad, indices, table.size(0), 3, row_offset=2)


@example("embedding_backward", GRAD, ids("count", below="count"))
def dense_gradient_in_float64(grad, indices):
    return torch.ops.gpuops.embedding_backward(grad, indices, 9, dtype=torch.float64, row_offset=0)


@example("embedding_accumulate_", TABLE, GRAD, IDS, floats(), writes=["table"])
def accumulate(table, grad, indices, scale):
    torch.ops.gpuops.embedding_accumulate_(table, grad, indices, 1, alpha=-0.25, scale=scale)


@example("embedding_accumulate_sorted_", TABLE, GRAD, SORTED_IDS, writes=["table"])
def accumulate_sorted(table, grad, indices):
    torch.ops.gpuops.embedding_accumulate_sorted_(table, grad, indices)


@example(
    "embedding_accumulate_sorted_",
    TABLE,
    GRAD,
    SORTED_IDS,
    ids("count", below="count"),
    floats(),
    writes=["table"],
)
def accumulate_sorted_with_positions(table, grad, indices, positions, scale):
    torch.ops.gpuops.embedding_accumulate_sorted_(
        table, grad, indices, positions, alpha=0.5, scale=scale
    )


@example("embedding_bag", TABLE, EQUAL_BAGS)
def mean_of_equal_bags(weight, indices):
    return torch.ops.gpuops.embedding_bag(weight, indices, padding_idx=3, scale_grad_by_freq=True)


@example("embedding_bag", TABLE, IDS, OFFSETS, floats("count"))
def weighted_bags(weight, indices, offsets, weights):
    return torch.ops.gpuops.embedding_bag(
        weight, indices, offsets, "sum", per_sample_weights=weights, include_last_offset=True
    )


@example("embedding_bag_max", TABLE, IDS, OFFSETS)
def bag_maxima(weight, indices, offsets):
    return torch.ops.gpuops.embedding_bag_max(weight, indices, offsets, padding_idx=3)


@example(
    "embedding_bag_backward",
    floats("rows", "width", differentiable=False),
    BAG_GRAD,
    EQUAL_BAGS,
    WINNERS,
)
def gradient_of_bag_maxima(table, grad, indices, winners):
    return torch.ops.gpuops.embedding_bag_backward(
        grad, indices, None, table.size(0), "max", max_positions=winners
    )


@example("embedding_bag_accumulate_", TABLE, BAG_GRAD, IDS, OFFSETS, floats(), writes=["table"])
def accumulate_bags(table, grad, indices, offsets, scale):
    torch.ops.gpuops.embedding_bag_accumulate_(
        table, grad, indices, offsets, padding_idx=1, alpha=-0.25, scale=scale
    )


@example("_embedding_bag_dots", BAG_GRAD, TABLE, IDS, OFFSETS)
def bag_dots(grad, weight, indices, offsets):
    return torch.ops.gpuops._embedding_bag_dots(grad, weight, indices, offsets, False, 3)
