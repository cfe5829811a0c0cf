"""Prints the pip arguments that install the torch which this machine's nvcc can build against."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

TORCH = "torch==2.11.0"
WHEEL_INDEX = "https://download.pytorch.org/whl"


def find_nvcc() -> Path | None:
    """Looks where torch.utils.cpp_extension will, so that the build uses the same nvcc."""
    if os.environ.get("GPUOPS_CPU_ONLY") == "1":
        return None
    if cuda_home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        nvcc = Path(cuda_home, "bin", "nvcc")
    else:
        nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    return nvcc if nvcc.exists() else None


def cuda_version(nvcc: Path) -> tuple[int, int]:
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    release = re.search(r"release (\d+)\.(\d+)", banner)
    if release is None:
        sys.exit(f"Cannot tell which CUDA this is: `{nvcc} --version` names no release.")
    return int(release[1]), int(release[2])


def pip_arguments(nvcc: Path | None) -> str:
    if nvcc is None:
        return TORCH
    # torch builds an extension only with an nvcc of its own major version.
    major, minor = cuda_version(nvcc)
    if major == 13:
        return TORCH  # PyPI's wheel is built with CUDA 13.0.
    if major == 12:
        variant = "cu128" if minor >= 8 else "cu126"
        return f"{TORCH}+{variant} --index-url {WHEEL_INDEX}/{variant}"
    sys.exit(
        f"{nvcc} is CUDA {major}.{minor}, but {TORCH} needs CUDA 12 or 13. Set CUDA_HOME to "
        "such a toolkit, or GPUOPS_CPU_ONLY=1 for a CPU-only build."
    )


if __name__ == "__main__":
    print(pip_arguments(find_nvcc()))
