"""Example calls of the bag operators."""

from functools import partial

import torch

from support import bags
from support.catalog import Input, example, floats, ids
from support.embedding import takes
from support.kernel_paths import KernelPath

TABLE = floats("rows", "width")
IDS = ids("count", below="rows")


def _offsets(shape, size_of):
    offsets = torch.randint(size_of["count"], shape).sort().values
    offsets[0] = 0
    offsets[-1] = size_of["count"] - 1  # As the last offset, it leaves an id over.
    return offsets


OFFSETS = Input(("bags",), _offsets)
WEIGHTS = floats("count")
BAG_GRAD = floats("bags", "width")
EQUAL_BAGS = ids("bags", "length", below="rows")
WINNERS = Input(
    ("bags", "width"),
    lambda shape, size_of: (
        torch.randint(size_of["length"], shape)
        + size_of["length"] * torch.arange(shape[0])[:, None]
    ).int(),
)


def _arguments(op, mode, count, longest, device):
    """The shapes follow from `count`. The bags' lengths and the ids left over do not."""
    lengths = torch.randint(count // 200, [50])
    lengths[torch.randint(50, [])] = int(longest * count)
    given = bags.bags_of(lengths, 500, device, left_over=count - int(lengths.sum()))
    options = {
        "padding_idx": 1,
        "scale_grad_by_freq": mode != "max",
        "scale": torch.rand([], device=device),
    }
    options = {name: value for name, value in options.items() if takes(op, name)}
    arguments = bags.make_arguments(op, given, 500, 64, mode=mode, **options)
    if op == bags.POOL:
        for name in {"weight", "per_sample_weights"}.intersection(arguments):
            arguments[name].requires_grad_()
    return [arguments]


def paths_of(op):
    """Every mode under both sorts, with the longest bag's share of the ids changing."""
    return [
        KernelPath(
            f"{mode}, {count} ids",
            partial(bags.run, op),
            [partial(_arguments, op, mode, count, longest) for longest in (0.1, 0.7, 0.0, 0.3)],
        )
        for called, mode in bags.CALLS
        if called == op
        for count in (3073, 40_000)
    ]


@example("embedding_bag", TABLE, EQUAL_BAGS, paths=paths_of("embedding_bag"))
def mean_of_equal_bags(weight, indices):
    return torch.ops.gpuops.embedding_bag(weight, indices, padding_idx=3, scale_grad_by_freq=True)


@example(
    "embedding_bag",
    TABLE,
    IDS,
    OFFSETS,
    WEIGHTS,
    variants=[{"mode": mode, "per_sample_weights": None} for mode in ("sum", "mean", "max")],
)
def weighted_bags(weight, indices, offsets, weights):
    return torch.ops.gpuops.embedding_bag(
        weight, indices, offsets, "sum", per_sample_weights=weights, include_last_offset=True
    )


@example("embedding_bag_max", TABLE, IDS, OFFSETS, paths=paths_of("embedding_bag_max"))
def bag_maxima(weight, indices, offsets):
    return torch.ops.gpuops.embedding_bag_max(weight, indices, offsets, padding_idx=3)


@example(
    "embedding_bag_backward",
    floats("rows", "width", differentiable=False),
    BAG_GRAD,
    EQUAL_BAGS,
    WINNERS,
    variants=[
        {"indices": IDS, "offsets": OFFSETS, "max_positions": None, "padding_idx": 3} | mode
        for mode in [
            {"mode": "sum"},
            {"mode": "mean"},
            {"mode": "sum", "per_sample_weights": WEIGHTS},
        ]
    ],
    paths=paths_of("embedding_bag_backward"),
)
def gradient_of_bag_maxima(table, grad, indices, winners):
    return torch.ops.gpuops.embedding_bag_backward(
        grad, indices, None, table.size(0), "max", max_positions=winners
    )


@example(
    "embedding_bag_accumulate_",
    TABLE,
    BAG_GRAD,
    IDS,
    OFFSETS,
    floats(),
    writes=["table"],
    variants=[
        {"pooling": "sum"},
        {"pooling": "sum", "per_sample_weights": WEIGHTS},
        {"pooling": "max"},
    ],
    paths=paths_of("embedding_bag_accumulate_"),
)
def accumulate_bags(table, grad, indices, offsets, scale):
    torch.ops.gpuops.embedding_bag_accumulate_(
        table, grad, indices, offsets, padding_idx=1, alpha=-0.25, scale=scale
    )


@example(
    "_embedding_bag_dots", BAG_GRAD, TABLE, IDS, OFFSETS, paths=paths_of("_embedding_bag_dots")
)
def bag_dots(grad, weight, indices, offsets):
    return torch.ops.gpuops._embedding_bag_dots(grad, weight, indices, offsets, False, 3)
