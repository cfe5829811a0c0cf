"""What a reduction should return, and checks of every output against it."""

import math

import torch

from support.compare import (
    assert_rounded_once,
    assert_same_bits,
    summation_slack,
    tensors_of,
)
from support.memory import poisoned_memory
from support.reduce import DIFFERENTIABLE, EXTREMA, MAPS, WITH_INDICES, ops, run, values_of


def kept_dims(rank, dims):
    return [dim for dim in range(rank) if dim not in dims]


def as_rows(x, dims):
    """A matrix with a row for each output, which holds its elements in logical order."""
    kept = kept_dims(x.dim(), dims)
    outputs, length = (math.prod(x.shape[dim] for dim in group) for group in (kept, dims))
    return x.permute([*kept, *sorted(dims)]).reshape(outputs, length)


def pairwise(rows, combine, padding):
    """Each row's binary tree over adjacent elements, padded to a power of two."""
    outputs, length = rows.shape
    level = rows.new_full((outputs, 1 << max(length - 1, 0).bit_length()), padding)
    level[:, :length] = rows
    while level.shape[1] > 1:
        level = combine(level[:, 0::2], level[:, 1::2])
    return level[:, 0]


def result_dtype(op, dtype):
    if dtype.is_floating_point or op in EXTREMA:
        return dtype
    return torch.float32 if op == "logsumexp" else torch.int64


def reference(op, rows, dtype):
    """For float64 or int64 `rows`, the results and the error allowed before rounding to `dtype`."""
    length = rows.shape[1]
    count = torch.tensor(max(length, 1))
    if op in EXTREMA:
        return (rows.amax(1) if "max" in op else rows.amin(1)), 0.0
    if op == "prod":
        # In any order, each factor costs a rounding. So may its map.
        exact = pairwise(rows, torch.mul, 1)
        eps = torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32).eps
        return exact, exact.abs() * math.expm1(min(length * eps, 1))
    if op == "logsumexp":
        # The sum's relative error becomes an absolute one; adding the maximum back rounds again.
        exact = rows.double().logsumexp(1)
        return exact, summation_slack(2 + exact.abs(), count, dtype)
    exact, slack = rows.sum(1), summation_slack(rows.abs().sum(1), count, dtype)
    return (exact / length, slack / length) if op == "mean" else (exact, slack)


def first_index_of(best, rows):
    """Where each row first holds `best`. A NaN is the best of any row that has one."""
    is_best = (rows == best[:, None]) | rows.isnan()
    positions = torch.arange(rows.shape[1], device=rows.device)
    return positions.where(is_best, rows.shape[1]).amin(1)


def _widened(x):
    return x.detach().to(torch.float64 if x.is_floating_point() else torch.int64)


def _assert_values(actual, exact, slack):
    __tracebackhide__ = True
    if actual.is_floating_point():
        assert_rounded_once(actual, exact, slack)
    else:
        assert_same_bits(actual, exact.to(actual.dtype))


def check(op, x, dims, keepdim=False, *, exactly=False, **options):
    """Run `op` and compare every output with the reference. `exactly` allows only one rounding."""
    __tracebackhide__ = True
    with poisoned_memory(x.device, 4096):
        result = run(op, x, dims, keepdim, **options)

    shape = [1 if d in dims else size for d, size in enumerate(x.shape) if keepdim or d not in dims]
    for tensor in tensors_of(result):
        assert (list(tensor.shape), tensor.device) == (shape, x.device)
    # As in PyTorch, `dtype` converts the elements before they are reduced.
    elements = as_rows(x.detach(), dims).to(options.get("dtype", x.dtype))
    rows = MAPS[options.get("map", "identity")](_widened(elements))
    dtype = options.get("dtype", result_dtype(op, x.dtype))
    exact, slack = reference(op, rows, dtype)

    if op in WITH_INDICES:
        indices = first_index_of(exact, rows)
        assert_same_bits(tensors_of(result)[-1].flatten(), indices)
    if op in DIFFERENTIABLE:
        assert values_of(result).dtype == dtype
        _assert_values(values_of(result).flatten(), exact, 0.0 if exactly else slack)
    return result


def check_accumulate(out, x, op="sum", map="identity"):
    """Run `reduce_accumulate_` and compare every element of `out` with the reference."""
    __tracebackhide__ = True
    aligned_shape = [None] * (x.dim() - out.dim()) + list(out.shape)
    dims = [dim for dim, size in enumerate(x.shape) if size != aligned_shape[dim]]
    exact, slack = reference(op, MAPS[map](_widened(as_rows(x, dims))), out.dtype)
    before = _widened(out).flatten().clone()
    with poisoned_memory(x.device, 4096):
        assert ops.reduce_accumulate_(out, x, op, map=map) is None
    addition_slack = summation_slack(before.abs() + exact.abs(), torch.tensor(1), out.dtype)
    _assert_values(out.flatten(), before + exact, slack + addition_slack)
