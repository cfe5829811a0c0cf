"""Checks our result and both gradients against float64, without storing the broadcast shape."""

import math

import torch
from torch import Tensor

from benchmarks.checks import (
    check_close,
    check_shape_and_dtype,
    poison_next_allocation,
    sum_tolerance,
)
from benchmarks.families.broadcast import contenders
from benchmarks.families.broadcast.inputs import Batch
from benchmarks.families.broadcast.workloads import Workload

# 256 MB for each float64 intermediate.
BLOCK_ELEMENTS = 2**25
SAMPLED_POINTS = 8


def check_step(workload: Workload, batch: Batch) -> None:
    """Checks every element."""
    for actual, exact in zip(_our_step(workload, batch), _exact_step(workload, batch), strict=True):
        _check(actual, exact, workload.dtype)


def check_sampled_distances(workload: Workload, batch: Batch) -> None:
    """Checks the distances and gradients of a few points on each side, from first to last."""
    result, lhs_grad, rhs_grad = _our_step(workload, batch)
    rows, columns = (
        torch.linspace(0, size - 1, SAMPLED_POINTS, device=result.device).long()
        for size in workload.output_shape
    )
    exact, exact_grad, _ = _exact_step(
        workload, Batch(batch.lhs[rows], batch.rhs, batch.grad[rows])
    )
    _check(result[rows], exact, workload.dtype)
    _check(lhs_grad[rows], exact_grad, workload.dtype)
    exact, _, exact_grad = _exact_step(
        workload, Batch(batch.lhs, batch.rhs[:, columns], batch.grad[:, columns])
    )
    _check(result[:, columns], exact, workload.dtype)
    _check(rhs_grad[:, columns], exact_grad, workload.dtype)


class _Exact:
    """A float64 tensor that is added up from blocks, and the same sum of absolute values."""

    def __init__(self, like: Tensor, rank: int) -> None:
        self.value = torch.zeros_like(like, dtype=torch.float64)
        self.magnitude = torch.zeros_like(self.value)
        self._has_rows = like.dim() == rank and len(like) > 1

    def add(self, rows: slice, terms: Tensor, magnitudes: Tensor) -> None:
        for total, block in (self.value, terms), (self.magnitude, magnitudes):
            part = total[rows] if self._has_rows else total
            part += block.sum_to_size(part.shape)


def _our_step(workload: Workload, batch: Batch) -> tuple[Tensor, ...]:
    poison_next_allocation(workload.output_shape, workload.dtype, batch.grad.device)
    tensors = contenders.step(contenders.ours(workload), batch)
    check_shape_and_dtype(tensors[0], batch.grad)
    return tensors


def _exact_step(workload: Workload, batch: Batch) -> tuple[_Exact, ...]:
    """The result and both gradients, in blocks of the first dim, which no workload reduces."""
    operands = torch.broadcast_tensors(batch.lhs, batch.rhs)
    shape = operands[0].shape
    result = _Exact(batch.grad, batch.grad.dim())
    gradients = _Exact(batch.lhs, len(shape)), _Exact(batch.rhs, len(shape))
    reduce = contenders.eager_reduction(workload)
    block_rows = max(BLOCK_ELEMENTS // math.prod(shape[1:]), 1)
    for start in range(0, shape[0], block_rows):
        rows = slice(start, start + block_rows)
        # Leaves of the block's whole shape get their gradients term by term.
        leaves = [operand[rows].double().requires_grad_() for operand in operands]
        terms = contenders.EAGER_OPS[workload.op](*leaves)
        if workload.reduce == "amax":
            terms = terms.float().double()  # Terms that tie in float32 share the gradient.
        reduced = reduce(terms)
        result.add(rows, reduced.detach(), reduce(terms.detach().abs()))
        term_grads = torch.autograd.grad(reduced, leaves, batch.grad[rows].double())
        for gradient, term_grad in zip(gradients, term_grads, strict=True):
            gradient.add(rows, term_grad, term_grad.abs())
    return result, *gradients


def _check(actual: Tensor, exact: _Exact, dtype: torch.dtype) -> None:
    check_close(actual, exact.value, dtype, sum_tolerance(exact.value, exact.magnitude, dtype))
