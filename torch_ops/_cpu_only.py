"""Makes a CPU-only build explain itself, since pip hides what the build printed."""

import warnings
from typing import NoReturn

import torch

from torch_ops._library import rebuild_command


def explain(reason: str) -> torch.library.Library:
    """Warns if there is a GPU, and refuses CUDA tensors for as long as the result is kept."""
    message = (
        f"gpuops was built for the CPU only, because {reason}. "
        f"To use a GPU, fix that and rebuild it: {rebuild_command()}"
    )
    if _gpu_is_visible():
        warnings.warn(message, stacklevel=2)

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"Got a CUDA tensor, but {message}")

    # The dispatcher has no fallback for one namespace, so each operator gets a kernel.
    refusals = torch.library.Library("gpuops", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("gpuops::") and not _has_cuda_kernel(name):
            refusals.impl(name, refuse, "CUDA")
    return refusals


def _has_cuda_kernel(operator: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator, "CUDA")


def _gpu_is_visible() -> bool:
    # The public queries may initialise the driver, after which a forked child cannot use CUDA.
    return torch.version.cuda is not None and torch.cuda._device_count_nvml() > 0
