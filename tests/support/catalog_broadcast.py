"""Example calls of the broadcasts."""

from functools import partial

import torch

from support.broadcast import BROADCAST_PATHS, PATHS, REDUCTION_PATHS, accumulate, make_out, varied
from support.catalog import example, floats
from support.kernel_paths import KernelPath

X = floats("rows", 1, "width")
Y = floats("columns", "width")
WEIGHT = floats("width")


def _leaves(case, device):
    return case.leaves(case.operands(device))


def paths_of(cases):
    return [KernelPath(str(case), case.run, [partial(_leaves, case)]) for case in cases]


def paths_reducing_by(*reducers):
    return paths_of(varied(REDUCTION_PATHS.values(), reduce=reducers))


def accumulating_path(name):
    case = PATHS[name]

    def call(out, *operands):
        accumulate(case, out, *operands)
        return out

    def make(device):
        return [make_out(case, torch.float32, device), *case.operands(device)]

    return KernelPath(name, call, [make])


@example("broadcast", X, Y, paths=paths_of(BROADCAST_PATHS.values()))
def quotients(x, y):
    return torch.ops.gpuops.broadcast(x, y, "div")


@example(
    "broadcast_reduce",
    X,
    Y,
    WEIGHT,
    variants=[
        {"op": "sub", "reduce": reduce} for reduce in ("mean", "amax", "logsumexp", "argmin")
    ],
    paths=paths_reducing_by("sum", "mean"),
)
def weighted_distances(x, y, weight):
    return torch.ops.gpuops.broadcast_reduce(x, y, "abs_diff", "sum", [2], weight=weight)


@example("broadcast_reduce", X, Y, paths=paths_reducing_by("amax", "amin"))
def max_plus_product(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "add", "amax", [-1], True)


@example("broadcast_reduce", X, Y, paths=paths_reducing_by("logsumexp"))
def log_space_product(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "add", "logsumexp", [2])


@example("broadcast_reduce", X, Y, paths=paths_reducing_by("argmax", "argmin"))
def nearest(x, y):
    return torch.ops.gpuops.broadcast_reduce(x, y, "squared_diff", "argmin", [1])


@example(
    "broadcast_accumulate_",
    floats("rows", "columns", "width"),
    X,
    Y,
    writes=["out"],
    paths=[accumulating_path("along rows")],
)
def accumulate_products(out, x, y):
    torch.ops.gpuops.broadcast_accumulate_(out, x, y, "mul")


@example(
    "broadcast_reduce_accumulate_",
    floats("columns", 1),
    X,
    Y,
    WEIGHT,
    writes=["out"],
    paths=[accumulating_path("split rows")],
)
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
