"""Our broadcasts and PyTorch's, each as a function of two operands."""

from collections.abc import Callable

import torch
from torch import Tensor

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.families.broadcast.inputs import Batch
from benchmarks.families.broadcast.workloads import Op, Workload

Function = Callable[[Tensor, Tensor], Tensor]

EAGER_OPS: dict[Op, Function] = {
    "add": torch.add,
    "mul": torch.mul,
    "div": torch.div,
    "maximum": torch.maximum,
    "abs_diff": lambda lhs, rhs: (lhs - rhs).abs(),
    "squared_diff": lambda lhs, rhs: (lhs - rhs).square(),
}


def ours(workload: Workload) -> Function:
    op, reduce, dims = workload.op, workload.reduce, list(workload.dims)
    if reduce is None:
        return lambda lhs, rhs: torch.ops.gpuops.broadcast(lhs, rhs, op)
    return lambda lhs, rhs: torch.ops.gpuops.broadcast_reduce(lhs, rhs, op, reduce, dims)


def eager(workload: Workload) -> Function:
    op, reduce = EAGER_OPS[workload.op], eager_reduction(workload)
    return lambda lhs, rhs: reduce(op(lhs, rhs))


def eager_reduction(workload: Workload) -> Callable[[Tensor], Tensor]:
    if workload.reduce is None:
        return lambda terms: terms
    reduce, dims = getattr(torch, workload.reduce), workload.dims
    return lambda terms: reduce(terms, dims)


def cdist(workload: Workload) -> Function:
    """For L2, `torch.cdist` multiplies matrices, which loses the digits of near points."""
    if workload.op == "abs_diff":
        return lambda lhs, rhs: torch.cdist(lhs.squeeze(1), rhs.squeeze(0), p=1)
    return lambda lhs, rhs: torch.cdist(lhs.squeeze(1), rhs.squeeze(0)).square()


def step(function: Function, batch: Batch) -> tuple[Tensor, ...]:
    """The result and the gradients of both operands."""
    leaves = batch.lhs.detach().requires_grad_(), batch.rhs.detach().requires_grad_()
    result = function(*leaves)
    return result.detach(), *torch.autograd.grad(result, leaves, batch.grad)
