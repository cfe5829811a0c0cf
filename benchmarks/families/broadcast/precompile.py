"""Fills Inductor's disk cache for every workload at once. Compiling takes longer than timing."""

import contextlib
import functools
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from torch import Tensor

from benchmarks.compiled import compiled
from benchmarks.families.broadcast import contenders
from benchmarks.families.broadcast.contenders import Function
from benchmarks.families.broadcast.workloads import WORKLOADS, Workload


def compiled_eager(workload: Workload) -> Function:
    """The `torch.compile` peer. Costs nothing unless it is called."""
    function = compiled(contenders.eager(workload))

    def call(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.is_cuda and workload in WORKLOADS:
            fill_cache(WORKLOADS, lhs.device)
        return function(lhs, rhs)

    return call


@functools.cache
def fill_cache(workloads: Sequence[Workload], device: torch.device) -> None:
    """Ignores failures: the peer then compiles for itself, and reports its own."""
    first, *others = workloads
    workers = min(len(workloads), os.cpu_count() or 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for workload in others:
            pool.submit(_compile, workload, device)
        # This process must load the compiler too, and may as well do it now.
        with contextlib.suppress(Exception):
            _compile(first, device)


def _compile(workload: Workload, device: torch.device) -> None:
    """Runs no kernel: autotuning on a shared GPU would cache a slow choice for the peer."""
    from torch import _inductor  # Here, as it takes seconds to load.
    from torch._functorch import config as autograd_config

    def backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        _inductor.compile(graph, inputs, {"compile_threads": 1})
        return lambda *_: [None]

    operands = [
        torch.empty(shape, dtype=workload.dtype, device=device, requires_grad=True)
        for shape in (workload.lhs, workload.rhs)
    ]
    torch.compiler.reset()
    with autograd_config.patch(force_non_lazy_backward_lowering=True):
        torch.compile(contenders.eager(workload), backend=backend, dynamic=False)(*operands)
