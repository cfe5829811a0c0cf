"""Our embedding operators and their PyTorch peers, each as a function of one batch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import torch_ops  # noqa: F401 - registers torch.ops.gpuops
from benchmarks.compiled import compiled
from benchmarks.families.embedding.inputs import Batch
from benchmarks.families.embedding.workloads import Workload
from benchmarks.precompile import compile_ahead


def our_backward(batch: Batch) -> Tensor:
    gradient: Tensor = torch.ops.gpuops.embedding_backward(
        batch.grad, batch.ids, batch.workload.rows, batch.workload.padding_idx
    )
    return gradient


def eager_backward(batch: Batch) -> Tensor:
    return _aten_backward(batch.grad, batch.ids, batch.workload.rows, batch.workload.padding_idx)


def make_compiled_backward() -> Callable[[Batch], Tensor]:
    """Make one for each workload."""
    backward = compiled(_aten_backward)
    return lambda batch: backward(
        batch.grad, batch.ids, batch.workload.rows, batch.workload.padding_idx
    )


def precompile_backward(workload: Workload, device: torch.device) -> None:
    grad = torch.empty(workload.ids, workload.dim, dtype=workload.dtype, device=device)
    ids = torch.empty(workload.ids, dtype=torch.int64, device=device)
    compile_ahead(_aten_backward, grad, ids, workload.rows, workload.padding_idx)


def index_add_backward(batch: Batch) -> Tensor:
    """`index_add_` knows no padding. It is not charged for putting that row right."""
    return torch.zeros_like(batch.table).index_add_(0, batch.ids, batch.grad)


def our_accumulate(batch: Batch) -> None:
    torch.ops.gpuops.embedding_accumulate_(
        batch.table, batch.grad, batch.ids, batch.workload.padding_idx
    )


def eager_accumulate(batch: Batch) -> None:
    batch.table.add_(eager_backward(batch))


def index_add_accumulate(batch: Batch) -> None:
    batch.table.index_add_(0, batch.ids, batch.grad)


def our_lookup(batch: Batch) -> Tensor:
    rows: Tensor = torch.ops.gpuops.embedding(batch.table, batch.ids, batch.workload.padding_idx)
    return rows


def eager_lookup(batch: Batch) -> Tensor:
    return functional.embedding(batch.ids, batch.table, batch.workload.padding_idx)


def make_module_step(
    module_type: type[torch.nn.Embedding], batch: Batch
) -> Callable[[], Tensor | None]:
    """A forward and a backward from no gradient, as after `zero_grad()`. Returns the gradient."""
    rows, dim = batch.table.shape
    module = module_type(rows, dim, batch.workload.padding_idx, _weight=batch.table)
    weight = module.weight

    def step() -> Tensor | None:
        weight.grad = None
        module(batch.ids).backward(batch.grad)
        return weight.grad

    return step


def _aten_backward(grad: Tensor, ids: Tensor, rows: int, padding_idx: int | None) -> Tensor:
    gradient: Tensor = torch.ops.aten.embedding_dense_backward(
        grad, ids, rows, -1 if padding_idx is None else padding_idx, False
    )
    return gradient
