"""Device time, wall time and workspace of a list of calls, one call per input set."""

import functools
import itertools
import math
import statistics
import time
from collections import deque
from collections.abc import Sequence

import torch

from benchmarks.suite import Call

# A graph should run long enough that launching it, a few µs, does not show.
GRAPH_US = 2000.0
# Capture costs host time for every call.
MAX_CALLS_IN_GRAPH = 64
# Long enough to hide the synchronisation that ends a loop.
WALL_LOOP_US = 20_000.0
# A longer loop evens out the host's noise by itself, so fewer of them will do.
LONG_LOOP_US = 50_000.0

# Keeps its memory pool alive for the next capture.
_last_graph: list[torch.cuda.CUDAGraph] = []


def device_time_us(calls: Sequence[Call], replays: int = 7) -> float:
    """The time of one call: the median over replays of a CUDA graph that rotates over `calls`."""
    torch.cuda.synchronize()
    stream = capture_stream(torch.cuda.current_device())
    with torch.cuda.stream(stream):
        calls[0]()  # Compiling, autotuning and loading kernels cannot happen during a capture.
        (estimate_us,) = _event_times_us(calls[0], repeats=1)
        wanted = min(GRAPH_US / max(estimate_us, 1.0), MAX_CALLS_IN_GRAPH)
        rounds = math.ceil(wanted / len(calls))

        graph = torch.cuda.CUDAGraph()
        # Not `torch.cuda.graph`, which empties the allocator's cache: timings taken just after
        # gigabytes were freed came out up to a tenth too long.
        graph.capture_begin(pool=_last_graph[0].pool() if _last_graph else None)
        try:
            outputs = _rotate(calls, rounds)
        finally:
            graph.capture_end()
        _last_graph[:] = [graph]
        # The first replay uploads the graph.
        _, *replay_us = _event_times_us(graph.replay, repeats=replays + 1)
    del outputs
    return statistics.median(replay_us) / (rounds * len(calls))


def wall_time_us(calls: Sequence[Call], device: torch.device) -> float:
    """The time of one call: the median over back-to-back eager loops that rotate over `calls`."""

    def loop_us(rounds: int) -> float:
        _synchronize(device)
        start = time.perf_counter()
        for _ in range(rounds):
            for call in calls:
                call()
        _synchronize(device)
        return (time.perf_counter() - start) * 1e6

    loop_us(1)  # Warms the allocator and the thread pool.
    estimate_us = loop_us(1)
    rounds = math.ceil(WALL_LOOP_US / estimate_us)
    loops = 3 if estimate_us > LONG_LOOP_US else 7
    return statistics.median(loop_us(rounds) for _ in range(loops)) / (rounds * len(calls))


def workspace_bytes(call: Call) -> int:
    """The most GPU memory that a call holds beyond its inputs and its result."""
    torch.cuda.reset_peak_memory_stats()
    result = call()
    # Requested bytes, since what the allocator adds to a block depends on what it has cached.
    stats = torch.cuda.memory_stats()
    del result
    return int(stats["requested_bytes.all.peak"] - stats["requested_bytes.all.current"])


@functools.cache
def capture_stream(device_index: int) -> torch.cuda.Stream:
    """One stream for all captures, because the allocator caches blocks per stream."""
    return torch.cuda.Stream(device_index)


def _rotate(calls: Sequence[Call], rounds: int) -> deque[object]:
    """Holds a round's results, or the allocator would give every call the same cached block."""
    return deque((call() for _ in range(rounds) for call in calls), maxlen=len(calls))


def _event_times_us(call: Call, repeats: int) -> list[float]:
    """Queues all repeats before waiting, so the GPU does not idle between them."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    events[0].record()
    for event in events[1:]:
        call()
        event.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) * 1e3 for start, end in itertools.pairwise(events)]


def _synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
