"""Lay the demo's results out as a table."""

import statistics
from collections.abc import Sequence

from torch_ops.demo.backward import BackwardResult
from torch_ops.demo.speed_up import MIN_ROUNDS, describe_speed_up
from torch_ops.demo.training import TrainingResult

_NOTES = f"""\
The backward and its error (worst row, relative) are the word embedding's.
Times are wall-clock medians, with Python's and autograd's overhead included.
The models take turns, and the range is the middle half of those rounds' speed-ups.
A difference is claimed only if that range leaves out 1, over {MIN_ROUNDS} rounds or more."""


def format_report(training: Sequence[TrainingResult], backward: Sequence[BackwardResult]) -> str:
    """Each sequence holds PyTorch's result, then ours."""
    rows = [
        _row("", ["nn.Embedding", "patched", "speed-up", "range"]),
        _row("first loss", [f"{run.first_loss:.4f}" for run in training]),
        _row("final loss", [f"{run.final_loss:.4f}" for run in training]),
        _row("gradient error vs float64", [f"{run.gradient_error:.1e}" for run in backward]),
        _time_row("embedding backward", *(run.seconds for run in backward)),
        _time_row("whole training step", *(run.step_seconds for run in training)),
    ]
    return "\n".join([*rows, "", _NOTES])


def _time_row(label: str, stock: Sequence[float], patched: Sequence[float]) -> str:
    times = [f"{statistics.median(seconds) * 1e3:.3f} ms" for seconds in (stock, patched)]
    return _row(label, [*times, *describe_speed_up(stock, patched)])


def _row(label: str, cells: Sequence[str]) -> str:
    return f"{label:<26}" + "".join(f"{cell:>15}" for cell in cells)
