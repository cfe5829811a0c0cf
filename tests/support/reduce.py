"""The reductions by kind, and one way to call any of them."""

import pytest
import torch

from support.compare import (
    FLOAT_DTYPES,
    tensors_of,
)

ops = torch.ops.gpuops

# What `reduce` takes as `op`. These reduce any set of dims.
FOLDS = ("sum", "mean", "prod", "amax", "amin", "logsumexp")
TAKE_DTYPE = FOLDS[:3]
WITH_INDICES = ("max.dim", "min.dim", "argmax", "argmin")
OPERATORS = (*FOLDS, "max", "min", *WITH_INDICES)
EXTREMA = tuple(op for op in OPERATORS if "max" in op or "min" in op)
DIFFERENTIABLE = tuple(op for op in OPERATORS if not op.startswith("arg"))
MAPS = {"identity": lambda x: x, "abs": torch.abs, "square": torch.square}

INTEGER_DTYPES = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES = (*FLOAT_DTYPES, *INTEGER_DTYPES, torch.bool)


def run(op, x, dims, keepdim=False, *, namespace=ops, **options):
    """`op` over the tuple `dims`, through `reduce` if an option needs it.

    With `namespace=torch`, calls PyTorch's namesake.
    """
    if "map" in options or "splits" in options:
        return ops.reduce(x, op, dims, keepdim, **options)
    operator = getattr(namespace, op.removesuffix(".dim"))
    if op in FOLDS:
        return operator(x, dims, keepdim, **options)
    if op in WITH_INDICES:
        return operator(x, dims[0] if len(dims) == 1 else None, keepdim)
    return operator(x)


def can_reduce(op, rank, dims):
    if op in FOLDS:
        return True
    if op.endswith(".dim"):
        return len(dims) == 1
    return len(dims) == rank or (op in WITH_INDICES and len(dims) == 1)


def usual_dims(op, rank):
    """The first and last dims, or as near to that as `op` allows."""
    choices = [(0, rank - 1), (1,), tuple(range(rank))]
    return next(dims for dims in choices if can_reduce(op, rank, dims))


def values_of(result):
    return tensors_of(result)[0]


every_operator = pytest.mark.parametrize("op", OPERATORS)
every_fold = pytest.mark.parametrize("op", FOLDS)
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
every_float = pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
