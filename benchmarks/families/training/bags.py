"""Our `EmbeddingBag` against PyTorch's."""

from collections.abc import Sequence

import torch
from torch import Tensor

import torch_ops.nn
from benchmarks.checks import poison_next_allocation
from benchmarks.families.embedding.workloads import Workload
from benchmarks.families.training.bag_inputs import (
    Bags,
    Pooling,
    forward_bytes,
    make_bags,
    step_bytes,
)
from benchmarks.families.training.bag_reference import check_gradient, check_pooled
from benchmarks.rotation import input_set_count, over
from benchmarks.suite import EAGER, OURS, Trial

EAGER_COALESCED = f"{EAGER}/coalesced"


class Layer:
    """A module with one input set."""

    def __init__(self, module_type: type[torch.nn.EmbeddingBag], bags: Bags) -> None:
        rows, dim = bags.table.shape
        self.bags = bags
        self.module = module_type(
            rows, dim, mode=bags.pooling.mode, sparse=bags.pooling.sparse, _weight=bags.table
        )

    def forward(self) -> Tensor:
        # Detached, as a kept graph would tie the weight's next backward to this call's stream.
        return self._pool().detach()

    def step(self) -> Tensor:
        """A forward and a backward. Returns the table's gradient."""
        (gradient,) = torch.autograd.grad(self._pool(), self.module.weight, self.bags.grad)
        return gradient

    def check_forward(self) -> None:
        grad = self.bags.grad
        poison_next_allocation(grad.shape, grad.dtype, grad.device)
        check_pooled(self.forward(), self.bags)

    def check_step(self) -> None:
        self.check_forward()
        table = self.bags.table
        poison_next_allocation(table.shape, table.dtype, table.device)
        check_gradient(self.step(), self.bags)

    def _pool(self) -> Tensor:
        pooled: Tensor = self.module(self.bags.ids, self.bags.offsets, self.bags.sample_weights)
        return pooled


def forward(pooling: Pooling, workload: Workload, device: torch.device) -> Trial:
    ours, eager = _layers(pooling, workload, device)
    return Trial(
        contenders={OURS: over(ours, Layer.forward), EAGER: over(eager, Layer.forward)},
        check=ours[0].check_forward,
        floor_bytes=forward_bytes(ours[0].bags),
    )


def step(pooling: Pooling, workload: Workload, device: torch.device) -> Trial:
    ours, eager = _layers(pooling, workload, device)
    contenders = {OURS: over(ours, Layer.step), EAGER: over(eager, Layer.step)}
    if pooling.sparse:
        # PyTorch leaves a row for each id, where we sum them. Adagrad and SparseAdam need the
        # sums. One input set will do, since this call alone overflows the cache.
        contenders[EAGER_COALESCED] = [lambda: eager[0].step().coalesce()]
        return Trial(contenders, check=ours[0].check_step)
    return Trial(contenders, check=ours[0].check_step, floor_bytes=step_bytes(ours[0].bags))


def _layers(
    pooling: Pooling, workload: Workload, device: torch.device
) -> tuple[Sequence[Layer], Sequence[Layer]]:
    """Ours and PyTorch's, on enough input sets to defeat the cache."""
    first = make_bags(workload, pooling, device)
    count = input_set_count(forward_bytes(first), device)
    sets = [first, *(make_bags(workload, pooling, device, seed) for seed in range(1, count))]
    return (
        [Layer(torch_ops.nn.EmbeddingBag, bags) for bags in sets],
        [Layer(torch.nn.EmbeddingBag, bags) for bags in sets],
    )
