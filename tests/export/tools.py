"""What the tests need of PyTorch's savers and compilers."""

import io
import os
import shutil

import pytest
import torch
from torch.utils import cpp_extension


def reloaded(thing, namespace):
    """`thing` after a round trip through `torch.jit` or `torch.export`."""
    file = io.BytesIO()
    namespace.save(thing, file)
    file.seek(0)
    return namespace.load(file)


def require_inductor():
    compiler = os.environ.get("CXX", "g++")
    if shutil.which(compiler) is None:
        pytest.skip(f"Inductor needs a C++ compiler, and there is no {compiler}")


def aoti_package(program, device, folder):
    """Compile an exported `program` ahead of time, and return the package's path."""
    require_inductor()
    if device == "cuda" and cpp_extension.CUDA_HOME is None:
        pytest.skip("AOTInductor needs the CUDA toolkit, and there is no nvcc or CUDA_HOME")
    return torch._inductor.aoti_compile_and_package(program, package_path=str(folder / "aoti.pt2"))


def operators_dispatched(step):
    """The gpuops operators that the host calls in `step()`. A CUDA graph's replay calls none."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        step()
    return {event.name for event in profile.events() if event.name.startswith("gpuops::")}


def cuda_graphs_skipped():
    return torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
