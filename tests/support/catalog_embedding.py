"""Example calls of the embedding operators."""

import torch

from support.catalog import example, floats, ids

TABLE = floats("rows", "width")
GRAD = floats("count", "width")
IDS = ids("count", below="rows")
SORTED_IDS = ids("count", below="rows", ascending=True)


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
    passes_a_size=True,
)
def dense_gradient(table, grad, indices):
    return torch.ops.gpuops.embedding_backward(grad, indices, table.size(0), 3, row_offset=2)


@example("embedding_backward", GRAD, ids("count", below="count"), passes_a_dtype=True)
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
