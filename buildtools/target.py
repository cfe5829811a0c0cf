"""Decides what to build for: the CPU alone, or which GPUs."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.utils import cpp_extension

from buildtools import DESCRIPTION

# pip does not tell a build which folder, file or URL it was given.
INSTALL = "pip install --no-build-isolation <the same source>"
_SUPPORTED = "an architecture from 8.0 on that your nvcc knows"


@dataclass(frozen=True)
class Target:
    cpu_only_reason: str | None = None
    nvcc: Path = Path()
    architectures: list[str] = field(default_factory=list)  # sm_80 is machine code, compute_90 PTX
    left_out: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if self.cpu_only_reason:
            return f"for the CPU only, because {self.cpu_only_reason}"
        line = f"for {' '.join(self.architectures)}"
        if self.left_out:
            line += f", and leaving out {' '.join(self.left_out)}: it needs {_SUPPORTED}"
        return line


def choose_target() -> Target:
    nvcc = Path(cpp_extension.CUDA_HOME or "", "bin", "nvcc")
    if os.environ.get("GPUOPS_CPU_ONLY") == "1":
        return Target("GPUOPS_CPU_ONLY=1 was set")
    if torch.version.cuda is None:
        return Target(f"torch {torch.__version__} has no CUDA")
    if cpp_extension.CUDA_HOME is None or not nvcc.exists():
        return Target("nvcc was not found (put it on PATH or set CUDA_HOME)")
    asked = os.environ.get("TORCH_CUDA_ARCH_LIST") or DESCRIPTION["default_architectures"]
    entries = _native_entries() if asked == "native" else _entries_of(asked)
    if not entries:
        return Target("no GPU from sm_80 on was found (set TORCH_CUDA_ARCH_LIST to build for one)")
    _check_release(nvcc)
    known = re.findall(r"sm_(\d+)", _output_of(nvcc, "--list-gpu-code"))
    codes = {entry: _codes_of(entry, known) for entry in entries}
    if not any(codes.values()):
        sys.exit(
            f"TORCH_CUDA_ARCH_LIST is '{' '.join(entries)}', but gpuops needs {_SUPPORTED}. "
            "Add one, or set GPUOPS_CPU_ONLY=1."
        )
    architectures = sorted({code for each in codes.values() for code in each})
    return Target(None, nvcc, architectures, [entry for entry in codes if not codes[entry]])


def _entries_of(architecture_list: str) -> list[str]:
    words = re.findall(r"[^\s;,]+", architecture_list)
    names = DESCRIPTION["architecture_names"]
    return [entry for word in words for entry in names.get(word, word).split()]


def _native_entries() -> list[str]:
    present = set(map(torch.cuda.get_device_capability, range(torch.cuda.device_count())))
    oldest = divmod(DESCRIPTION["oldest_architecture"], 10)
    return [f"{major}.{minor}" for major, minor in sorted(present) if (major, minor) >= oldest]


def _codes_of(entry: str, known_to_nvcc: list[str]) -> list[str]:
    """What nvcc makes for an entry such as 9.0a+PTX. Nothing, if it cannot be built."""
    parts = re.fullmatch(r"(\d+)\.(\d)(a?)(\+PTX)?", entry)
    number = parts[1] + parts[2] if parts else ""
    if not parts or number not in known_to_nvcc or int(number) < DESCRIPTION["oldest_architecture"]:
        return []
    return [f"{kind}_{number}{parts[3]}" for kind in (["sm", "compute"] if parts[4] else ["sm"])]


def _check_release(nvcc: Path) -> None:
    found = re.search(r"release ((\d+)\.\d+)", _output_of(nvcc, "--version"))
    wanted = str(torch.version.cuda)
    if found is None or found[2] != wanted.partition(".")[0]:
        sys.exit(
            f"{nvcc} is CUDA {found[1] if found else 'of no known release'}, but torch "
            f"{torch.__version__} needs CUDA {wanted.partition('.')[0]}. Install that toolkit and "
            f"run: CUDA_HOME=/usr/local/cuda-{wanted} {INSTALL}. "
            "Or set GPUOPS_CPU_ONLY=1 to build without CUDA."
        )


def _output_of(nvcc: Path, option: str) -> str:
    return subprocess.run([nvcc, option], capture_output=True, text=True).stdout
