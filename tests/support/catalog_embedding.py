"""Example calls of the embedding operators."""

from functools import partial

import torch

from support.catalog import example, floats, ids
from support.embedding import LOOKUP, PATHS, Problem, equal, run, takes, uniform, zipf
from support.kernel_paths import KernelPath

TABLE = floats("rows", "width")
GRAD = floats("count", "width")
IDS = ids("count", below="rows")
SORTED_IDS = ids("count", below="rows", ascending=True)


def _arguments(op, problem, pattern, device):
    """They use every option for which a host might want to read the device."""
    options = {"padding_idx": 1, "scale_grad_by_freq": True, "scale": torch.rand([], device=device)}
    options = {name: value for name, value in options.items() if takes(op, name)}
    arguments = problem.arguments(op, device, pattern=pattern, **options)
    if op == LOOKUP:
        arguments["weight"].requires_grad_()
    return [arguments]


def paths_of(op):
    problems = PATHS | {"3073_ids": Problem(rows=500, count=3073, width=64)}
    return [
        KernelPath(
            name,
            partial(run, op),
            [partial(_arguments, op, problem, pattern) for pattern in (uniform, zipf, equal)],
        )
        for name, problem in problems.items()
    ]


@example("embedding", TABLE, ids("batch", "length", below="rows"), paths=paths_of("embedding"))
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
    variants=[{"scale_grad_by_freq": True}],
    paths=paths_of("embedding_backward"),
)
def dense_gradient(table, grad, indices):
    return torch.ops.gpuops.embedding_backward(grad, indices, table.size(0), 3, row_offset=2)


@example("embedding_backward", GRAD, ids("count", below="count"))
def dense_gradient_in_float64(grad, indices):
    return torch.ops.gpuops.embedding_backward(grad, indices, 9, dtype=torch.float64, row_offset=0)


@example(
    "embedding_accumulate_",
    TABLE,
    GRAD,
    IDS,
    floats(),
    writes=["table"],
    variants=[{"scale_grad_by_freq": True, "row_offset": 2}],
    paths=paths_of("embedding_accumulate_"),
)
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
    paths=paths_of("embedding_accumulate_sorted_"),
)
def accumulate_sorted_with_positions(table, grad, indices, positions, scale):
    torch.ops.gpuops.embedding_accumulate_sorted_(
        table, grad, indices, positions, alpha=0.5, scale=scale
    )
