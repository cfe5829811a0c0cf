"""Reaches the processes that `multiprocessing` starts afresh, as its "spawn" method does."""

import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class _CalledWhenUnpickled:
    function: Callable[[], object]

    def __reduce__(self) -> tuple[Any, ...]:
        return _call_and_keep, (self.function,)


def _call_and_keep(function: Callable[[], object]) -> _CalledWhenUnpickled:
    function()
    return _CalledWhenUnpickled(function)


def call_in_spawned_processes(function: Callable[[], object]) -> None:
    """Each new process gets a pickled copy of its parent's `_config`."""
    process: Any = multiprocessing.current_process()
    process._config["gpuops"] = _CalledWhenUnpickled(function)
