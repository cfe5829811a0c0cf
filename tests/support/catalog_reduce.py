"""Example calls of the reductions."""

import torch

from support.catalog import Input, example, floats
from support.kernel_paths import KernelPath
from support.reduce_cases import PATHS, varied

X = floats("batch", "length", "width")
HALF_X = Input(X.dims, lambda shape, _: torch.randn(shape).half())


def paths_of(op):
    return [
        KernelPath(str(case), case.run, [lambda device, case=case: [case.input(device)]])
        for case in varied(PATHS, op=[op])
    ]


@example("sum", X, variants=[{"dtype": torch.float64}], paths=paths_of("sum"))
def sum_of_two_dims(x):
    return torch.ops.gpuops.sum(x, [0, 2])


@example("mean", X, variants=[{"dim": None}], paths=paths_of("mean"))
def mean(x):
    return torch.ops.gpuops.mean(x, [-1], True)


@example("mean", X)
def mean_in_float64(x):
    return torch.ops.gpuops.mean(x, [1], dtype=torch.float64)


@example("prod", X, variants=[{"dim": [0, -1], "keepdim": True}], paths=paths_of("prod"))
def prod(x):
    return torch.ops.gpuops.prod(x, 1)


@example("amax", X, variants=[{"dim": [1]}], paths=paths_of("amax"))
def amax(x):
    return torch.ops.gpuops.amax(x)


@example("amin", X, variants=[{"dim": [], "keepdim": True}], paths=paths_of("amin"))
def amin(x):
    return torch.ops.gpuops.amin(x, [0])


@example("logsumexp", X, paths=paths_of("logsumexp"))
def logsumexp(x):
    return torch.ops.gpuops.logsumexp(x, [1, 2])


@example("max", X, paths=paths_of("max"))
def max_of_all(x):
    return torch.ops.gpuops.max(x)


@example("min", X, paths=paths_of("min"))
def min_of_all(x):
    return torch.ops.gpuops.min(x)


@example("_max_over", X)
def max_of_each_sample(x):
    return torch.ops.gpuops._max_over(x, [1, 2])


@example("_min_over", X)
def min_of_each_sample(x):
    return torch.ops.gpuops._min_over(x, [1, 2])


@example("max.dim", X, paths=paths_of("max.dim"))
def max_of_dim(x):
    return torch.ops.gpuops.max(x, 1)


@example("min.dim", X, paths=paths_of("min.dim"))
def min_of_dim(x):
    return torch.ops.gpuops.min(x, 0, True)


@example("argmax", X, paths=paths_of("argmax"))
def argmax(x):
    return torch.ops.gpuops.argmax(x)


@example("argmin", X, paths=paths_of("argmin"))
def argmin(x):
    return torch.ops.gpuops.argmin(x, 2)


@example("reduce", X, variants=[{"op": "amax", "map": "abs", "splits": 3}])
def mean_square(x):
    return torch.ops.gpuops.reduce(x, "mean", [2], map="square", splits=2)


# A compiled backward of `prod` calls this, with no gradient. With one it expands into ATen calls.
@example("_prod_of_others", floats("batch", "length", "width", differentiable=False))
def prod_of_others(x):
    return torch.ops.gpuops._prod_of_others(x, [1])


# The larger sizes split each sum, so that a second stage does the adding.
@example(
    "reduce_accumulate_",
    floats("width"),
    X,
    writes=["out"],
    variants=[{"op": "amax", "self": HALF_X}],
    sizes=[(3, 300, 1000)],
)
def accumulate_mean_size(out, x):
    torch.ops.gpuops.reduce_accumulate_(out, x, "mean", map="abs")
