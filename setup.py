"""Builds torch_ops/libgpuops.so against the installed torch. CMakeLists.txt builds the same."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from setuptools import Extension, setup

try:
    import torch
    from torch.utils import cpp_extension
except ModuleNotFoundError as error:
    sys.exit(
        f"gpuops compiles against your torch, but the build found no '{error.name}'. "
        "Install torch, then run: pip install --no-build-isolation ."
    )

# The autograd node builds on torch's internals, which change between releases.
TORCH_RELEASE = "2.11"
if not torch.__version__.startswith(f"{TORCH_RELEASE}."):
    sys.exit(f"gpuops needs torch {TORCH_RELEASE}, but this is torch {torch.__version__}.")

# sm_80 code runs on all of 8.x, and the PTX on every later GPU.
DEFAULT_ARCHITECTURES = "8.0;9.0+PTX"
CXX_FLAGS = ["-std=c++20", "-O3", "-g0", "-fopenmp", "-fvisibility=hidden", "-ffp-contract=off"]
NVCC_FLAGS = [
    "-std=c++20",
    "-O3",
    "-Xcompiler=-fvisibility=hidden",
    "-Xfatbin=-compress-all",
    "-DCUB_WRAPPED_NAMESPACE=gpuops",  # keeps our CUB apart from torch's
]


def why_cpu_only() -> str | None:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} has no CUDA"
    cuda_home = cpp_extension.CUDA_HOME
    if cuda_home is None or not Path(cuda_home, "bin", "nvcc").exists():
        return "nvcc was not found (put it on PATH or set CUDA_HOME)"
    return None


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
        }
        self.force = True  # ninja knows what is stale, changed flags included; setuptools does not
        super().run()
        folder = Path(self.get_ext_fullpath(self.extensions[0].name)).parent
        (folder / "_build_info.json").write_text(json.dumps(info))
        if cpu_only_reason:
            print(f"gpuops: built for the CPU only, because {cpu_only_reason}", file=sys.stderr)


cpu_only_reason = why_cpu_only()
# Left to itself, torch asks the GPU, and the build machine may have none.
os.environ["TORCH_CUDA_ARCH_LIST"] = os.environ.get("TORCH_CUDA_ARCH_LIST") or DEFAULT_ARCHITECTURES
setup(ext_modules=[library(not cpu_only_reason)], cmdclass={"build_ext": BuildLibrary})
