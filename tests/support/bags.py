"""Inputs and a float64 reference for the bag operators, in the manner of `support.embedding`.

bags = bags_of([3, 0, 200], rows=1000, device="cpu")
check(BACKWARD, make_arguments(BACKWARD, bags, rows=1000, width=8, mode="mean"))
"""

from typing import NamedTuple

import pytest
import torch

from support.compare import assert_rounded_once, assert_same_bits, summation_slack
from support.embedding import (
    check_added_sums,
    check_new_sums,
    check_sparse_sums,
    small_integers,
    takes,
    zipf,
)
from support.memory import poisoned_memory
from support.schemas import overload

POOL = "embedding_bag"
MAX = "embedding_bag_max"
BACKWARD = "embedding_bag_backward"
ACCUMULATE = "embedding_bag_accumulate_"
DOTS = "_embedding_bag_dots"
OPERATORS = (POOL, MAX, BACKWARD, ACCUMULATE, DOTS)

# "weighted" stands for mode "sum" with per-sample weights.
MODES = ("sum", "weighted", "mean", "max")
CALLS = (
    *((op, mode) for op in (POOL, BACKWARD, ACCUMULATE) for mode in MODES),
    (MAX, "max"),
    (DOTS, "weighted"),
)
every_mode = pytest.mark.parametrize("mode", MODES)
every_call = pytest.mark.parametrize(("op", "mode"), CALLS)

NOT_AN_ID = -(2**31)
SHORT_LENGTHS = (3, 0, 9, 1, 0, 0, 17)


def bags_of(lengths, rows, device, pattern=zipf, *, left_over=None):
    """The arguments that describe bags. `left_over` invalid ids follow a last offset."""
    lengths = torch.as_tensor(lengths, dtype=torch.int64).cpu()
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    ids = pattern(rows, int(offsets[-1]), device)
    if left_over is None:
        return {"indices": ids, "offsets": offsets[:-1].to(device)}
    return {
        "indices": torch.cat([ids, ids.new_full([left_over], NOT_AN_ID)]),
        "offsets": offsets.to(device),
        "include_last_offset": True,
    }


def bag_count(bags):
    if bags.get("offsets") is None:
        return len(bags["indices"])
    return len(bags["offsets"]) - bags.get("include_last_offset", False)


def mode_name(op):
    return "pooling" if op == ACCUMULATE else "mode"


def make_arguments(
    op, bags, rows, width, dtype=torch.float32, mode="sum", *, values=torch.randn, **options
):
    """Random arguments for `op` to go with `bags`, on the same device."""

    def floats(*shape):
        return values(shape, dtype=dtype, device=bags["indices"].device)

    arguments = {"offsets": None, "include_last_offset": False, "padding_idx": None}
    arguments |= bags | options
    if takes(op, "per_sample_weights"):
        arguments[mode_name(op)] = "sum" if mode == "weighted" else mode
        if mode == "weighted":
            arguments["per_sample_weights"] = floats(*bags["indices"].shape)
    if takes(op, "grad"):
        arguments["grad"] = floats(bag_count(bags), width)
    if op != BACKWARD:
        return arguments | {"table" if op == ACCUMULATE else "weight": floats(rows, width)}
    if mode == "max":
        arguments["max_positions"] = _maxima(floats(rows, width), arguments)[1]
    return arguments | {"num_rows": rows}


def small_arguments(op, mode, device, dtype=torch.float32, **options):
    return make_arguments(op, bags_of(SHORT_LENGTHS, 11, device), 11, 6, dtype, mode, **options)


def run(op, arguments):
    """Call `op`, and return its first result or the table that it wrote."""
    result = overload(op)(**arguments)
    if op == ACCUMULATE:
        return arguments["table"]
    return result[0] if op == MAX else result


def check(op, arguments, *, exact=False):
    """Call `op`, judge every element against the reference, and return what `run` does.

    With `exact`, the caller knows that the sums need no rounding but the last.
    """
    if op in (BACKWARD, ACCUMULATE):
        check_sums = check_new_sums if op == BACKWARD else check_added_sums
        return check_sums(lambda: run(op, arguments), _expanded(arguments), exact)

    weight = arguments["weight"].detach()
    with poisoned_memory(weight.device, bag_count(arguments) * weight[:1].nbytes):
        result = overload(op)(**arguments)
    if op == MAX:
        result, positions = result
        assert_same_bits(positions, _maxima(weight, arguments)[1])
    if op == MAX or arguments.get("mode") == "max":
        assert_same_bits(result, _maxima(weight, arguments)[0])
        return result
    expected, magnitude, count = (_dots if op == DOTS else _sums)(weight, arguments)
    assert result.dtype == weight.dtype
    slack = 0.0 if exact else summation_slack(magnitude, count.clamp(min=1), weight.dtype)
    assert_rounded_once(result, expected, slack)
    return result


def check_sparse_gradient(arguments, *, exact=False):
    """Check the gradient of `embedding_bag(sparse=True)`, given arguments of the backward."""
    grad, rows = arguments["grad"], arguments["num_rows"]
    weight = grad.new_zeros(rows, grad.shape[1]).requires_grad_()
    forward = {name: x for name, x in arguments.items() if takes(POOL, name)}
    result = run(POOL, forward | {"weight": weight, "sparse": True})
    with poisoned_memory(grad.device, 0):
        result.backward(grad)
    check_sparse_sums(weight.grad, _expanded(arguments), exact)
    return weight.grad


def check_operators(bags, rows, width, dtype=torch.float32, **options):
    """Check every call that takes `options`, and the sparse gradients, on random values.

    Error bounds could hide one lost term of a long sum, and random values seldom tie. So the calls
    that do not divide also run on integers, where they must be exact.
    """
    for op, mode in CALLS:
        by_freq = options.get("scale_grad_by_freq", False)
        if not takes(op, *options) or (by_freq and mode == "max"):
            continue
        for exact in [False] if by_freq or mode == "mean" else [False, True]:
            values = small_integers if exact else torch.randn
            arguments = make_arguments(op, bags, rows, width, dtype, mode, values=values, **options)
            check(op, arguments, exact=exact)
            if op == BACKWARD and mode != "max":
                check_sparse_gradient(arguments, exact=exact)


class Members(NamedTuple):
    """The ids that count, in order: those in a bag that are not padding."""

    positions: torch.Tensor
    rows: torch.Tensor
    bags: torch.Tensor
    sizes: torch.Tensor  # of each bag


def members_of(arguments):
    indices, offsets = arguments["indices"], arguments.get("offsets")
    count = bag_count(arguments)
    ids = indices.flatten().long()
    positions = torch.arange(len(ids), device=ids.device)
    if offsets is None:
        bags = positions // max(indices.shape[1], 1)
    else:
        bags = torch.searchsorted(offsets.long().contiguous(), positions, right=True) - 1
    counted = (bags >= 0) & (bags < count)
    if arguments.get("padding_idx") is not None:
        counted &= ids != arguments["padding_idx"]
    bags = bags[counted]
    return Members(positions[counted], ids[counted], bags, bags.bincount(minlength=count))


def _weighted(terms, members, arguments):
    if arguments.get("per_sample_weights") is None:
        return terms
    return terms * arguments["per_sample_weights"].detach().flatten()[members.positions, None]


def _sums(weight, arguments):
    """Each bag's result, the sizes of its terms added up, and their number."""
    members = members_of(arguments)
    terms = _weighted(weight[members.rows].double(), members, arguments)
    count = members.sizes[:, None]
    divisor = count.clamp(min=1) if arguments.get("mode", "mean") == "mean" else 1
    zeros = terms.new_zeros(len(count), weight.shape[1])
    sums, magnitude = (zeros.index_add(0, members.bags, x) / divisor for x in (terms, terms.abs()))
    return sums, magnitude, count


def _dots(weight, arguments):
    members, ids = members_of(arguments), arguments["indices"]
    terms = weight[members.rows].double() * arguments["grad"].detach()[members.bags]
    zeros = terms.new_zeros(ids.numel())
    dots, magnitude = (
        zeros.index_add(0, members.positions, x.sum(1)).view(ids.shape)
        for x in (terms, terms.abs())
    )
    return dots, magnitude, ids.new_tensor(weight.shape[1])


def _maxima(weight, arguments):
    """Each bag's maxima and their positions. The first id wins until a greater value comes."""
    members = members_of(arguments)
    shape = len(members.sizes), weight.shape[1]
    if len(members.rows) == 0:
        return weight.new_zeros(shape), weight.new_full(shape, -1, dtype=torch.int32)
    picked = weight.detach()[members.rows]
    values = picked.double().masked_fill(picked.isnan(), -torch.inf)
    bags = members.bags[:, None].expand_as(values)
    best = values.new_full(shape, -torch.inf).scatter_reduce(0, bags, values, "amax")

    last = len(values) - 1
    order = torch.arange(len(values), device=weight.device)[:, None]
    candidates = torch.where(values == best[members.bags], order, last)
    winners = bags.new_full(shape, last).scatter_reduce(0, bags, candidates, "amin")
    first = (members.sizes.cumsum(0) - members.sizes).clamp(max=last)
    winners = torch.where(picked[first].isnan(), first[:, None], winners)
    is_empty = members.sizes[:, None] == 0
    return (
        picked.gather(0, winners).masked_fill(is_empty, 0),
        members.positions[winners].int().masked_fill(is_empty, -1),
    )


def _expanded(arguments):
    """Arguments of the plain embedding operator, with a float64 gradient for each id."""
    members, grad = members_of(arguments), arguments["grad"].detach()
    terms = _weighted(grad[members.bags].double(), members, arguments)
    mode = arguments.get("mode") or arguments.get("pooling", "mean")
    if mode == "mean":
        terms = terms / members.sizes[members.bags, None]
    if mode == "max":
        winners = arguments.get("max_positions")
        if winners is None:
            winners = _maxima(arguments["table"], arguments)[1]
        terms = torch.where(winners[members.bags] == members.positions[:, None], terms, 0)
    dtype = arguments.get("dtype") or grad.dtype
    # An id that occurs twice in a bag gets the same term twice, unless it is weighted or must win.
    repeats = mode != "max" and arguments.get("per_sample_weights") is None
    changes = {"grad": terms, "indices": members.rows, "dtype": dtype, "terms_repeat": repeats}
    return arguments | changes
