"""Gradient accumulation: the backwards of eight micro-batches into one `.grad`."""

from collections.abc import Sequence

import torch

import torch_ops.nn
from benchmarks.checks import WrongResultError
from benchmarks.families.embedding.inputs import Batch, draw_ids
from benchmarks.families.embedding.reference import check_accumulated
from benchmarks.families.embedding.workloads import Workload
from benchmarks.measure import capture_stream
from benchmarks.suite import EAGER, OURS, Trial

MICRO_BATCHES = 8
HALF_A_TABLE = "half a table"


class Accumulation:
    """Runs the forwards once and keeps their graphs, so that the backwards are measured alone."""

    def __init__(self, module: torch.nn.Embedding, batches: Sequence[Batch]) -> None:
        self.weight = module.weight
        self.batches = batches
        self.outputs = [module(batch.ids) for batch in batches]

    def run_all(self) -> None:
        self.run_first()
        self.run_later()

    def run_first(self) -> None:
        self.weight.grad = None
        self._backward(0)

    def run_later(self) -> None:
        for number in range(1, len(self.batches)):
            self._backward(number)

    def check(self) -> None:
        """Each backward must add its micro-batch to what was there, and round once."""
        self.weight.grad = None
        before = self.weight.new_zeros(()).expand_as(self.weight)
        for number, batch in enumerate(self.batches):
            self._backward(number)
            if self.weight.grad is None:
                raise WrongResultError("the weight got no gradient")
            check_accumulated(self.weight.grad, before, batch)
            before = self.weight.grad.clone()

    def _backward(self, number: int) -> None:
        self.outputs[number].backward(self.batches[number].grad, retain_graph=True)


def backwards(workload: Workload, device: torch.device) -> Trial:
    ours, eager = _accumulations(workload, device)
    return Trial({OURS: [ours.run_all], EAGER: [eager.run_all]}, check=ours.check)


def capturable_backwards(workload: Workload, device: torch.device) -> Trial:
    """A backward runs on its forward's stream, so the forwards run on the one that captures."""
    with torch.cuda.stream(capture_stream(torch.cuda.current_device())):
        trial = backwards(workload, device)
    torch.cuda.synchronize()
    return trial


def later_memory(workload: Workload, device: torch.device) -> Trial:
    ours, eager = _accumulations(workload, device)
    ours.run_first()
    eager.run_first()
    return Trial(
        contenders={OURS: [ours.run_later], EAGER: [eager.run_later]},
        check=ours.check,
        limits={HALF_A_TABLE: ours.weight.nbytes / 2 / 1e6},
    )


def _accumulations(workload: Workload, device: torch.device) -> tuple[Accumulation, Accumulation]:
    """Ours and PyTorch's, on the same table and micro-batches."""
    generator = torch.Generator(device).manual_seed(0)

    def normal(rows: int) -> torch.Tensor:
        size = (rows, workload.dim)
        return torch.randn(size, dtype=workload.dtype, device=device, generator=generator)

    table = normal(workload.rows)
    batches = [
        Batch(workload, draw_ids(workload, generator), normal(workload.ids), table)
        for _ in range(MICRO_BATCHES)
    ]
    shape = (workload.rows, workload.dim, workload.padding_idx)
    ours = torch_ops.nn.Embedding(*shape, _weight=table, accumulate_into="grad")
    eager = torch.nn.Embedding(*shape, _weight=table)
    return Accumulation(ours, batches), Accumulation(eager, batches)
