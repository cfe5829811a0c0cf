"""Makes a CPU-only build explain itself, since pip hides what the build printed."""

import warnings

import torch

from torch_ops._library import rebuild_command


def warn_if_gpu_is_visible(reason: str) -> None:
    # The public queries may initialise the driver, after which a forked child cannot use CUDA.
    if torch.version.cuda is not None and torch.cuda._device_count_nvml() > 0:
        warnings.warn(
            f"gpuops was built for the CPU only, because {reason}. "
            f"To use a GPU, fix that and rebuild it: {rebuild_command()}",
            stacklevel=2,
        )
