"""A training step, and a declined call, with the switch and without."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import torch_ops
from benchmarks.checks import WrongResultError
from benchmarks.families.enable.models import Task
from benchmarks.suite import COMPILE, EAGER, OURS, Call, Trial

RUNS = 4


@dataclass(frozen=True)
class Setting:
    """Sets the switch only when it is not as wanted, so that no timed call pays for that."""

    is_on: bool
    call: Call

    def __call__(self) -> object:
        if torch_ops.is_enabled() != self.is_on:
            torch_ops.enable() if self.is_on else torch_ops.disable()
        return self.call()


def _contenders(call: Call, peer: str) -> dict[str, list[Call]]:
    # Ours first, so that the case ends with the switch off.
    return {OURS: [Setting(True, call)], peer: [Setting(False, call)]}


def training_step(
    make: Callable[[torch.device], Task], is_compiled: bool, must_repeat: bool, device: torch.device
) -> Trial:
    torch.manual_seed(0)
    task = make(device)
    torch.compiler.reset()
    forward = torch.compile(task.model) if is_compiled else task.model
    optimizer = torch.optim.Adam(task.model.parameters(), lr=1e-4)

    def backward() -> None:
        optimizer.zero_grad()
        task.loss(forward(*task.arguments)).backward()

    def step() -> None:
        backward()
        optimizer.step()

    def gradients(is_on: bool) -> Tensor:
        torch.manual_seed(0)
        Setting(is_on, backward)()
        found = (each.grad for each in task.model.parameters())
        return torch.cat([each.flatten().double() for each in found if each is not None])

    def check() -> str:
        stock, ours = ([gradients(is_on) for _ in range(RUNS)] for is_on in (False, True))
        error = float((ours[0] - stock[0]).norm() / stock[0].norm())
        report = (
            f"{RUNS} runs give {_different(ours)} different gradients, and without the switch "
            f"{_different(stock)}. The two sides differ by {error:.0e} of the norm."
        )
        # PyTorch's half-precision atomics lose much of a long sum.
        is_half = next(task.model.parameters()).element_size() == 2
        if not error < (0.5 if is_half else 1e-2) or (must_repeat and _different(ours) > 1):
            raise WrongResultError(report)
        return report

    return Trial(_contenders(step, COMPILE if is_compiled else EAGER), check)


def _different(results: list[Tensor]) -> int:
    return sum(not any(map(each.equal, results[:place])) for place, each in enumerate(results))


def declined_call(name: str, device: torch.device) -> Trial:
    """So small that the host is all of its time."""
    x, counts = torch.ones(4, 4, device=device), torch.zeros(4, dtype=torch.long, device=device)
    index, ones = torch.zeros_like(counts), torch.ones_like(counts)
    calls: dict[str, Call] = {
        "sum": lambda: x.sum(1),
        "index_select": lambda: x.index_select(0, index),
        "integer-scatter_add_": lambda: counts.scatter_add_(0, index, ones),
    }

    def check() -> None:
        with torch_ops.enable() as switch:
            calls[name]()
        if switch.report().taken or not switch.report().declined:
            raise WrongResultError(f"the call was not declined:\n{switch.report()}")

    return Trial(_contenders(calls[name], EAGER), check)
