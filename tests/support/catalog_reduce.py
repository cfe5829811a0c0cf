"""Example calls of the reductions."""

import torch

from support.catalog import example, floats

X = floats("batch", "length", "width")


@example("sum", X)
def sum_of_two_dims(x):
    return torch.ops.gpuops.sum(x, [0, 2])


@example("mean", X)
def mean(x):
    return torch.ops.gpuops.mean(x, [-1], True)


@example("mean", X)
def mean_in_float64(x):
    return torch.ops.gpuops.mean(x, [1], dtype=torch.float64)


@example("prod", X)
def prod(x):
    return torch.ops.gpuops.prod(x, 1)


@example("amax", X)
def amax(x):
    return torch.ops.gpuops.amax(x)


@example("amin", X)
def amin(x):
    return torch.ops.gpuops.amin(x, [0])


@example("logsumexp", X)
def logsumexp(x):
    return torch.ops.gpuops.logsumexp(x, [1, 2])


@example("max", X)
def max_of_all(x):
    return torch.ops.gpuops.max(x)


@example("min", X)
def min_of_all(x):
    return torch.ops.gpuops.min(x)


@example("_max_over", X)
def max_of_each_sample(x):
    return torch.ops.gpuops._max_over(x, [1, 2])


@example("_min_over", X)
def min_of_each_sample(x):
    return torch.ops.gpuops._min_over(x, [1, 2])


@example("max.dim", X)
def max_of_dim(x):
    return torch.ops.gpuops.max(x, 1)


@example("min.dim", X)
def min_of_dim(x):
    return torch.ops.gpuops.min(x, 0, True)


@example("argmax", X)
def argmax(x):
    return torch.ops.gpuops.argmax(x)


@example("argmin", X)
def argmin(x):
    return torch.ops.gpuops.argmin(x, 2)


@example("reduce", X)
def mean_square(x):
    return torch.ops.gpuops.reduce(x, "mean", [2], map="square", splits=2)


# A compiled backward of `prod` calls this, with no gradient. With one it expands into ATen calls.
@example("_prod_of_others", floats("batch", "length", "width", differentiable=False))
def prod_of_others(x):
    return torch.ops.gpuops._prod_of_others(x, [1])


@example("reduce_accumulate_", floats("width"), X, writes=["out"])
def accumulate_mean_size(out, x):
    torch.ops.gpuops.reduce_accumulate_(out, x, "mean", map="abs")
