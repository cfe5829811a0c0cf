"""Enough input sets that a call never finds its data in the GPU's L2 cache."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import torch

from benchmarks.suite import Call

Inputs = TypeVar("Inputs")

# The L2 is not strictly least-recently-used, so one cache's worth of traffic does not clear it.
CACHES_PER_ROTATION = 4
MIN_SETS = 2
MAX_SETS = 64


def input_set_count(bytes_per_call: int, device: torch.device) -> int:
    """How many sets to rotate over when each call touches `bytes_per_call`."""
    if device.type != "cuda":
        return MIN_SETS
    cache_bytes: int = torch.cuda.get_device_properties(device).L2_cache_size
    return min(
        max(math.ceil(CACHES_PER_ROTATION * cache_bytes / bytes_per_call), MIN_SETS), MAX_SETS
    )


def over(sets: Sequence[Inputs], function: Callable[[Inputs], object]) -> list[Call]:
    """One call of `function` for each input set."""
    return [partial(function, inputs) for inputs in sets]
