"""The switch that sends PyTorch's own calls to gpuops. See docs/enable.md."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import torch

from torch_ops._interop import compiled_switch

_lock = threading.Lock()
_thread = threading.local()


class CallCount(NamedTuple):
    """A line of a `Report`: how many `times` the operator named `call` was taken or declined.

    `reason` says why the calls were declined, and is empty if they were taken. `is_repeatable` says
    whether they give the same bits in every run.
    """

    call: str
    reason: str
    times: int
    is_repeatable: bool


@dataclass(frozen=True)
class Report:
    """Which calls gpuops took, which it left to PyTorch, and why. Print it for a table."""

    taken: tuple[CallCount, ...]
    declined: tuple[CallCount, ...]

    @property
    def is_repeatable(self) -> bool:
        """Whether all these calls give the same bits in every run."""
        return all(each.is_repeatable for each in self.declined)

    def __str__(self) -> str:
        lines = [f"{each.times:>9,}  {each.call}: taken" for each in self.taken]
        lines += [
            f"{each.times:>9,}  {each.call}: declined, as {each.reason}"
            + ("" if each.is_repeatable else " (may not repeat)")
            for each in self.declined
        ]
        if not lines:
            return "gpuops saw no call of an operator that it overrides."
        verdict = "All of these repeat." if self.is_repeatable else "Some of these may not repeat."
        return "\n".join([f"{'calls':>9}  operator", *lines, verdict])


class Switch:
    """What `enable` returns. At the end of a `with` block, it puts the switch back as it was."""

    def __init__(self, was_held: bool) -> None:
        self._was_held = was_held
        self._before = _counts()
        self._after: list[CallCount] | None = None

    def __enter__(self) -> "Switch":
        self._open: list[Switch] = vars(_thread).setdefault("blocks", [])
        self._open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._after = _counts()
        place = self._open.index(self)
        del self._open[place]
        if place < len(self._open):  # Blocks in asyncio tasks need not end in order.
            self._open[place]._was_held = self._was_held
        else:
            _hold(self._was_held)

    def report(self) -> Report:
        """The calls in all threads since `enable`, up to the end of its block if it had one."""
        before = {(each.call, each.reason): each.times for each in self._before}
        since = [
            each._replace(times=times)
            for each in (_counts() if self._after is None else self._after)
            if (times := each.times - before.get((each.call, each.reason), 0))
        ]
        return Report(
            taken=tuple(each for each in since if not each.reason),
            declined=tuple(each for each in since if each.reason),
        )


def enable() -> Switch:
    """Runs PyTorch's accumulations by index on gpuops, so that they give the same bits every run.

    Those are `index_add`, `scatter_add`, `scatter_reduce` and the like, and the backwards of
    indexing and of embeddings. On CUDA it also takes `topk` and some gathers, reductions and sorts.

    It applies to all threads and to `torch.compile`. It stays on until `disable()`, or to the end
    of the block in `with torch_ops.enable():`. Keep the backward inside that block.

    >>> with torch_ops.enable() as switch:
    ...     torch.zeros(2).index_add(0, torch.tensor([1, 1]), torch.ones(2))
    tensor([0., 2.])
    >>> print(switch.report())
        calls  operator
            1  index_add: taken
    All of these repeat.
    """
    return Switch(was_held=_hold(True))


def disable() -> None:
    """Restores PyTorch's own kernels, in all threads."""
    with _lock:
        torch.ops.gpuops_runtime.disable()
        compiled_switch.follow(False)


def is_enabled() -> bool:
    """Whether `enable` is in effect."""
    return compiled_switch.is_on


def _hold(holds: bool) -> bool:
    """Returns whether this thread held the switch before. It is on while any thread does."""
    with _lock:
        was_held: bool = torch.ops.gpuops_runtime.hold_switch(holds)
        compiled_switch.follow(torch.ops.gpuops_runtime.is_enabled())
    return was_held


def _counts() -> list[CallCount]:
    return [CallCount(*line) for line in torch.ops.gpuops_runtime.report()]
