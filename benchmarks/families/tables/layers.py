"""The lookup of many tables, alone and with its backward and row-wise Adagrad."""

import functools

import torch
from torch import Tensor, nn

import torch_ops
from benchmarks.checks import check_close, sum_tolerance
from benchmarks.families.tables.fbgemm import FBGEMM, fbgemm_tables
from benchmarks.families.tables.workloads import Workload, draw_bags
from benchmarks.rotation import input_set_count, over
from benchmarks.suite import OURS, Trial

LEARNING_RATE = 0.01
Bags = tuple[Tensor, Tensor]


class Contest:
    def __init__(self, workload: Workload, device: torch.device) -> None:
        self.workload = workload
        shapes = [(rows, workload.width) for rows in workload.rows]
        self.ours = torch_ops.nn.EmbeddingTables(shapes, device=device, dtype=workload.dtype)
        self.optimizer = torch_ops.optim.RowwiseAdagrad(self.ours.parameters(), LEARNING_RATE)
        # Made by its first call, so that without FBGEMM our own figures are still measured.
        self.peer = functools.cache(
            lambda: fbgemm_tables(shapes, workload.dtype, "adagrad", LEARNING_RATE)
        )
        width = len(shapes) * workload.width
        self.grad = torch.randn(workload.batch, width, dtype=workload.dtype, device=device)
        self.sets = draw_bags(workload, input_set_count(self.grad.nbytes, device), device)

    def our_step(self, bags: Bags) -> None:
        self.ours(*bags).backward(self.grad)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def peer_step(self, bags: Bags) -> None:
        self.peer()(*bags).backward(self.grad)

    def _checked_tables(self) -> list[tuple[int, slice, Tensor, Tensor]]:
        """Some tables, with their columns, and with each id of the first set and its bag."""
        ids, offsets = self.sets[0]
        batch, width = self.workload.batch, self.workload.width
        checked = []
        for table in range(0, len(self.ours), 5):
            bounds = offsets[table * batch : (table + 1) * batch + 1].long()
            own = ids[int(bounds[0]) : int(bounds[-1])].long()
            columns = slice(table * width, (table + 1) * width)
            checked.append((table, columns, own, torch.repeat_interleave(bounds.diff())))
        return checked

    @torch.no_grad()
    def check_forward(self) -> None:
        pooled = self.ours(*self.sets[0])
        for table, columns, ids, bags in self._checked_tables():
            rows = self.ours[table].weight[ids].double()
            exact, magnitude = (_sums(x, bags, len(pooled)) for x in (rows, rows.abs()))
            tolerance = sum_tolerance(exact, magnitude, pooled.dtype)
            check_close(pooled[:, columns], exact, pooled.dtype, tolerance)

    def check_step(self) -> None:
        """The first step, from a state of zeros."""
        expected = []
        for table, columns, ids, bags in self._checked_tables():
            weight = self.ours[table].weight.detach()
            rows, places = ids.unique(return_inverse=True)
            grad = _sums(self.grad[bags, columns].double(), places, len(rows))
            step = LEARNING_RATE * grad / grad.square().mean(1, keepdim=True).sqrt()
            expected.append((weight, rows, weight[rows] - step))
        self.our_step(self.sets[0])
        for weight, rows, exact in expected:
            # Stochastic rounding gives either neighbour.
            tolerance = exact.abs() * torch.finfo(weight.dtype).eps + LEARNING_RATE * 1e-4
            check_close(weight[rows], exact, weight.dtype, tolerance)


def _sums(rows: Tensor, index: Tensor, size: int) -> Tensor:
    return rows.new_zeros(size, rows.shape[1]).index_add_(0, index, rows)


@torch.no_grad()
def _look_up(tables: nn.Module, bags: Bags) -> object:
    return tables(*bags)


def forward(workload: Workload, device: torch.device) -> Trial:
    contest = Contest(workload, device)
    contenders = {
        OURS: over(contest.sets, lambda bags: _look_up(contest.ours, bags)),
        FBGEMM: over(contest.sets, lambda bags: _look_up(contest.peer(), bags)),
    }
    return Trial(contenders, contest.check_forward)


def step(workload: Workload, device: torch.device) -> Trial:
    contest = Contest(workload, device)
    contenders = {
        OURS: over(contest.sets, contest.our_step),
        FBGEMM: over(contest.sets, contest.peer_step),
    }
    return Trial(contenders, contest.check_step)
