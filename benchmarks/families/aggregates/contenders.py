"""Our aggregates, Python loops and PyTorch's `_foreach_*`, each as a function of a batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.families.aggregates.inputs import ALPHA, Batch

# Returns each item's result. An axpy's are the batch's `ys`.
Aggregate = Callable[[Batch], Tensor | Sequence[Tensor]]


def _our_axpy(batch: Batch) -> list[Tensor]:
    torch.ops.gpuops.multi_axpy_(batch.ys, batch.xs, batch.alpha)
    return batch.ys


def _loop_dot(batch: Batch) -> Tensor:
    return torch.stack(list(map(torch.dot, batch.xs, batch.ys)))


def _loop_axpy(batch: Batch) -> list[Tensor]:
    return [y.add_(x, alpha=ALPHA) for x, y in zip(batch.xs, batch.ys, strict=True)]


def _loop_mm(batch: Batch) -> list[Tensor]:
    return list(map(torch.mm, batch.xs, batch.ys))


def _foreach_dot(batch: Batch) -> Tensor:
    """There is no foreach dot or sum, so only the products are batched."""
    return torch.stack([products.sum() for products in torch._foreach_mul(batch.xs, batch.ys)])


def _foreach_axpy(batch: Batch) -> list[Tensor]:
    torch._foreach_add_(batch.ys, batch.xs, alpha=ALPHA)
    return batch.ys


OUR_AGGREGATES: dict[str, Aggregate] = {
    "dot": lambda batch: torch.ops.gpuops.multi_dot(batch.xs, batch.ys),
    "axpy": _our_axpy,
    "mm": lambda batch: torch.ops.gpuops.multi_mm(batch.xs, batch.ys),
}
LOOPS: dict[str, Aggregate] = {"dot": _loop_dot, "axpy": _loop_axpy, "mm": _loop_mm}
FOREACHES: dict[str, Aggregate] = {"dot": _foreach_dot, "axpy": _foreach_axpy}
