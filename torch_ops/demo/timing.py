"""Wall-clock timing that is fair to the things it compares."""

import time
from collections.abc import Callable, Iterable, Sequence

import torch


def time_rounds(
    jobs: Sequence[Callable[[], object]], rounds: Iterable[int], device: torch.device
) -> list[list[float]]:
    """Run every job once a round, and return each one's times. Warm the jobs up first.

    The jobs take turns and swap places, so that a busy machine or a warm cache favours none.
    """
    seconds: list[list[float]] = [[] for _ in jobs]
    turns = list(zip(jobs, seconds, strict=True))
    for _ in rounds:
        for job, samples in turns:
            _wait_for(device)
            start = time.perf_counter()
            job()
            _wait_for(device)
            samples.append(time.perf_counter() - start)
        turns.reverse()
    return seconds


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
