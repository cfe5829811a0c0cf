"""Fills Inductor's disk cache for many cases at once. Compiling takes longer than timing."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch

from benchmarks.suite import Precompile

# Each holds a CUDA context and a case's inputs.
MAX_PROCESSES = 16


def fill_cache(jobs: Sequence[Precompile], device: torch.device) -> None:
    """Returns when every worker has left the GPU, so that none can disturb a timing."""
    workers = min(len(jobs), os.cpu_count() or 1, MAX_PROCESSES) - 1
    if workers < 1:
        return
    print(f"Compiling the peers of {len(jobs)} cases", file=sys.stderr, flush=True)
    first, *others = jobs
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        futures = [pool.submit(job, device) for job in others]
        # This process must load the compiler too, and may as well do it now.
        finishes: list[Callable[[], object]] = [partial(first, device)]
        finishes += [future.result for future in futures]
        for finish in finishes:
            try:
                finish()
            except Exception as error:
                # That costs only time: the peer compiles for itself when it is measured.
                print(f"A peer was not compiled ahead: {error!r:.300}", file=sys.stderr)


def compile_ahead(function: Callable[..., object], *arguments: object) -> None:
    """Caches what `compiled(function)` needs for such arguments, and for its backward.

    Runs no kernel: autotuning on a shared GPU would cache a slow choice for the peer.
    """
    from torch import _inductor  # Here, as it takes seconds to load.
    from torch._functorch import config as autograd_config

    def backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        returned: Any = graph.graph.output_node().args[0]
        outputs = [None] * len(returned)
        _inductor.compile(graph, inputs, {"compile_threads": 1})
        return lambda *_: outputs

    torch.compiler.reset()
    with autograd_config.patch(force_non_lazy_backward_lowering=True):
        torch.compile(function, backend=backend, fullgraph=True, dynamic=False)(*arguments)
