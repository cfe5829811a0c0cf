"""Seeded items for a workload, each in an allocation of its own, as a model's parameters are."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.families.aggregates.workloads import Workload
from benchmarks.rotation import input_set_count

ALPHA = -0.125


@dataclass(frozen=True)
class Batch:
    """Item i is `xs[i]` and `ys[i]`, which are a product's left and right operands."""

    xs: list[Tensor]
    ys: list[Tensor]
    # `ALPHA` on the device.
    alpha: Tensor

    def clone(self) -> "Batch":
        # Several times faster than thousands of calls of `Tensor.clone`.
        xs, ys = (list(torch._foreach_mul(tensors, 1)) for tensors in (self.xs, self.ys))
        return Batch(xs, ys, self.alpha)


def make_batch(workload: Workload, device: torch.device) -> Batch:
    generator = torch.Generator(device).manual_seed(0)
    xs, ys = (
        [
            torch.randn(shape, dtype=workload.dtype, device=device, generator=generator)
            for shape in shapes
        ]
        for shapes in workload.operand_shapes
    )
    return Batch(xs, ys, torch.tensor(ALPHA, device=device))


def make_batches(workload: Workload, device: torch.device) -> list[Batch]:
    """Enough copies of the batch to defeat the cache."""
    first = make_batch(workload, device)
    count = input_set_count(sum(tensor.nbytes for tensor in first.xs + first.ys), device)
    return [first, *(first.clone() for _ in range(count - 1))]
