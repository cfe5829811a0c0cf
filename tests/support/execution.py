"""Running a call somewhere else: in a CUDA graph, on a side stream, in another process."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap

import torch


def capture(call):
    """Capture `call`, with no warm-up. Returns the graph and the result that replays rewrite."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    return graph, result


def behind_slow_producer(produce, consume):
    """Queue a long wait, `produce` and `consume` on a side stream, and return the last's result.

    Whatever `consume` launches on another stream runs before `produce`. It is also called once
    beforehand, since loading a kernel or growing the stream's memory pool could end the race.
    """
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        consume()
        torch.cuda._sleep(20_000_000)  # cycles: about 10 ms
        produce()
        result = consume()
    torch.cuda.synchronize()
    return result


@contextlib.contextmanager
def forbid_host_sync():
    mode = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)


@contextlib.contextmanager
def cpu_threads(count):
    previous = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous)


def run_python(source):
    """Run `source` in a new interpreter that has this one's import path."""
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def assert_device_assertion(setup, statement):
    """Check that `statement` trips a device assertion, in a process of its own.

    The code sees `torch`, and the operators as `ops`.
    """
    __tracebackhide__ = True
    lines = [
        "import torch, torch_ops",
        "ops = torch.ops.gpuops",
        textwrap.dedent(setup),
        "torch.cuda.synchronize()",
        "print('set up', flush=True)",
        statement,
        "torch.cuda.synchronize()",
    ]
    result = run_python("\n".join(lines))
    errors = result.stderr[-2000:]
    assert "set up" in result.stdout, errors
    assert result.returncode != 0, "the bad value went unnoticed"
    assert "Assertion `gpuops: " in result.stderr, errors
    # A launch that is under way when the assertion trips may get the second error.
    assert re.search("device-side assert|unspecified launch failure", result.stderr), errors
