"""Builds torch_ops/libgpuops.so against the installed torch. CMakeLists.txt builds the same."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import setuptools
from setuptools import Extension, setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

INSTALL_TOOLS = "pip install torch 'setuptools>=77' ninja"
# pip does not tell a build which folder, file or URL it was given.
INSTALL = "pip install --no-build-isolation <the same source>"

try:
    import torch
    from torch.utils import cpp_extension
except ModuleNotFoundError as error:
    sys.exit(
        f"gpuops compiles against your torch, but the build found no '{error.name}': pip's build "
        f"isolation hides it, or it is not installed. Run: {INSTALL_TOOLS} && {INSTALL}"
    )

# sm_80 code runs on all of 8.x, and the PTX on every later GPU.
DEFAULT_ARCHITECTURES = "8.0;9.0+PTX"
OLDEST_ARCHITECTURE = 80
CXX_FLAGS = ["-std=c++20", "-O3", "-g0", "-fopenmp", "-fvisibility=hidden", "-ffp-contract=off"]
NVCC_FLAGS = [
    "-std=c++20",
    "-O3",
    "-Xcompiler=-fvisibility=hidden",
    "-Xfatbin=-compress-all",
    "-DCUB_WRAPPED_NAMESPACE=gpuops",  # keeps our CUB apart from torch's
]


def release(version: str) -> tuple[int, int]:
    major, minor = version.split(".")[:2]
    return int(major), int(minor)


def check_tools() -> None:
    if release(torch.__version__) < (2, 11):
        sys.exit(
            f"gpuops needs torch 2.11 or later, but this is torch {torch.__version__}. "
            "Run: pip install 'torch>=2.11'"
        )
    # Without build isolation, pip does not check pyproject.toml's build requirements.
    if release(setuptools.__version__) < (77, 0):
        sys.exit(
            f"gpuops needs setuptools 77 or later, but this is {setuptools.__version__}. "
            f"Run: {INSTALL_TOOLS}"
        )


def check_nvcc(nvcc: Path) -> None:
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"release (\d+\.\d+)", banner)
    wanted = str(torch.version.cuda)
    if found is None or release(found[1])[0] != release(wanted)[0]:
        sys.exit(
            f"{nvcc} is CUDA {found[1] if found else 'of no known release'}, but torch "
            f"{torch.__version__} needs CUDA {release(wanted)[0]}. Install that toolkit and run: "
            f"CUDA_HOME=/usr/local/cuda-{wanted} {INSTALL}. "
            "Or set GPUOPS_CPU_ONLY=1 to build without CUDA."
        )


def why_cpu_only(nvcc: Path) -> str | None:
    if os.environ.get("GPUOPS_CPU_ONLY") == "1":
        return "GPUOPS_CPU_ONLY=1 was set"
    if torch.version.cuda is None:
        return f"torch {torch.__version__} has no CUDA"
    if cpp_extension.CUDA_HOME is None or not nvcc.exists():
        return "nvcc was not found (put it on PATH or set CUDA_HOME)"
    return None


def requirements() -> list[str]:
    """An sdist builds on any supported torch, but what is compiled fits one minor version."""
    lines = Path("requirements.txt").read_text().splitlines()
    if "sdist" in sys.argv:
        return lines
    major, minor = release(torch.__version__)
    return [f"torch=={major}.{minor}.*" if line.startswith("torch>") else line for line in lines]


def files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path("csrc").rglob(pattern))


def library(with_cuda: bool) -> Extension:
    sources = files("*.cpp", "*.cu")
    if not with_cuda:
        sources = [path for path in sources if not path.endswith((".cu", "cuda.cpp"))]
    make_extension: Callable[..., Extension] = (
        cpp_extension.CUDAExtension if with_cuda else cpp_extension.CppExtension
    )
    return make_extension(
        "torch_ops.libgpuops",
        sources,
        depends=[*files("*.h", "*.cuh"), "setup.py", torch.version.__file__],
        include_dirs=[str(Path(folder).resolve()) for folder in ("csrc", "include")],
        extra_compile_args={"cxx": CXX_FLAGS, "nvcc": NVCC_FLAGS},
        extra_link_args=["-fopenmp"],
        py_limited_api=True,  # leaves libtorch_python out; the library uses no Python at all
    )


def architectures() -> list[str]:
    """What nvcc compiles for, such as sm_80 for machine code and compute_90 for PTX."""
    return [flag.rpartition("code=")[2] for flag in cpp_extension._get_cuda_arch_flags()]


def is_supported(entry: str, known_to_nvcc: list[str]) -> bool:
    """Whether we, torch and nvcc all take this entry of TORCH_CUDA_ARCH_LIST."""
    os.environ["TORCH_CUDA_ARCH_LIST"] = entry
    try:
        numbers = [re.sub(r"\D", "", name) for name in architectures()]
    except ValueError:
        return False
    return all(int(each) >= OLDEST_ARCHITECTURE and each in known_to_nvcc for each in numbers)


def choose_architectures(nvcc: Path) -> list[str]:
    """Narrows TORCH_CUDA_ARCH_LIST to what can be built, and returns the entries left out."""
    # Left to itself, torch asks the GPU, and the build machine may have none.
    asked = re.findall(r"[^\s;,]+", os.environ.get("TORCH_CUDA_ARCH_LIST") or DEFAULT_ARCHITECTURES)
    listing = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout
    kept = [entry for entry in asked if is_supported(entry, re.findall(r"sm_(\d+)", listing))]
    if not kept:
        sys.exit(
            f"TORCH_CUDA_ARCH_LIST is '{' '.join(asked)}', but gpuops needs an architecture from "
            "8.0 on that your nvcc and torch know. Add one, or set GPUOPS_CPU_ONLY=1."
        )
    os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(kept)
    if left_out := [entry for entry in asked if entry not in kept]:
        print(
            f"gpuops: building for {' '.join(kept)}, and leaving out {' '.join(left_out)}: "
            "it needs an architecture from 8.0 on that your nvcc and torch know",
            file=sys.stderr,
        )
    return left_out


class BuildLibrary(cpp_extension.BuildExtension):
    """Builds the library and writes beside it what it was built for."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs, no_python_abi_suffix=True)

    def get_ext_filename(self, ext_name: str) -> str:
        return ext_name.replace(".", os.sep) + ".so"

    def run(self) -> None:
        info = {
            "version": self.distribution.get_version(),
            "torch_version": torch.__version__,
            "cuda_version": None if cpu_only_reason else torch.version.cuda,
            "architectures": [] if cpu_only_reason else architectures(),
            "cpu_only_reason": cpu_only_reason,
            "left_out": left_out,
        }
        self.force = True  # ninja knows what is stale, changed flags included; setuptools does not
        super().run()
        folder = Path(self.get_ext_fullpath(self.extensions[0].name)).parent
        (folder / "_build_info.json").write_text(json.dumps(info))
        if cpu_only_reason:
            print(f"gpuops: built for the CPU only, because {cpu_only_reason}", file=sys.stderr)


class BuildPackageWithSource(build_py):
    """Puts the sdist in the package, so that even a wheel can be rebuilt for another torch."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            source = sdist(self.distribution)
            source.dist_dir = str(Path(self.build_lib, "torch_ops"))
            source.ensure_finalized()
            source.run()


check_tools()
nvcc = Path(cpp_extension.CUDA_HOME or "", "bin", "nvcc")
cpu_only_reason = why_cpu_only(nvcc)
left_out: list[str] = []
if not cpu_only_reason:
    check_nvcc(nvcc)
    left_out = choose_architectures(nvcc)
setup(
    install_requires=requirements(),
    ext_modules=[library(not cpu_only_reason)],
    cmdclass={"build_ext": BuildLibrary, "build_py": BuildPackageWithSource},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},  # one wheel serves every Python
)
