"""Example calls of the broadcasts."""

import torch

from support.catalog import example, floats

X = floats("rows", 1, "width")
Y = floats("columns", "width")
WEIGHT = floats("width")


@example("broadcast", X, Y)
def quotients(x, y):
    return torch.ops.gpuops.broadcast(x, y, "div")


@example("broadcast_reduce", X, Y, WEIGHT)
def weighted_distances(x, y, weight):
    return torch.ops.gpuops.broadcast_reduce(x, y, "abs_diff", "sum", [2], weight=weight)


@example("broadcast_reduce", X, Y)
def max_plus_product(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "add", "amax", [-1], True)


@example("broadcast_reduce", X, Y)
def log_space_product(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "add", "logsumexp", [2])


@example("broadcast_reduce", X, Y)
def nearest(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "squared_diff", "argmin", [1])


@example("broadcast_accumulate_", floats("rows", "columns", "width"), X, Y, writes=["out"])
def accumulate_products(out, x, y):
    torch.ops.gpuops.broadcast_accumulate_(out, x, y, "mul")


@example("broadcast_reduce_accumulate_", floats("columns", 1), X, Y, WEIGHT, writes=["out"])
def accumulate_weighted_means(out, x, y, weight):
    torch.ops.gpuops.broadcast_reduce_accumulate_(out, x, y, "sub", "mean", weight=weight)


# A compiled backward calls this, with no gradient.
@example(
    "_broadcast_backward",
    floats("rows", "columns", 1, differentiable=False),
    floats("rows", 1, "width", differentiable=False),
    floats("columns", "width", differentiable=False),
    floats("width", differentiable=False),
)
def distance_gradients(grad, x, y, weight):
    return torch.ops.gpuops._broadcast_backward(
        grad, x, y, weight, None, "squared_diff", "sum", [2], [True, True, True]
    )
