"""Wall-clock timing that is fair to the things it compares."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence

import torch


def median_seconds(
    jobs: Sequence[Callable[[], object]], rounds: Iterable[int], device: torch.device
) -> list[float]:
    """Run every job once a round, and return each one's median time. Warm the jobs up first.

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
    return [statistics.median(samples) for samples in seconds]


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
