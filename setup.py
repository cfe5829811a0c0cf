"""Builds torch_ops/libgpuops.so against the installed torch. CMakeLists.txt builds the same."""

import json
import logging
import os
import shutil
import sys
from pathlib import Path

import setuptools
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

INSTALL_TOOLS = "pip install torch 'setuptools>=77' ninja"

try:
    import torch
except ModuleNotFoundError as error:
    sys.exit(
        f"gpuops compiles against your torch, but the build found no '{error.name}': pip's build "
        f"isolation hides it, or it is not installed. Run: {INSTALL_TOOLS} && "
        "pip install --no-build-isolation <the same source>"
    )

sys.path.insert(0, str(Path(__file__).parent))  # pip leaves this folder off the path
# It warns of a machine without a GPU, which the build's own line covers.
logging.getLogger("torch.utils.cpp_extension").addFilter(lambda record: False)

from buildtools.progress import run_ninja  # noqa: E402
from buildtools.rules import LIBRARY, write_rules  # noqa: E402
from buildtools.target import choose_target  # noqa: E402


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


def requirements() -> list[str]:
    """An sdist builds on any supported torch, but what is compiled fits one minor version."""
    lines = Path("requirements.txt").read_text().splitlines()
    if "sdist" in sys.argv:
        return lines
    major, minor = release(torch.__version__)
    return [f"torch=={major}.{minor}.*" if line.startswith("torch>") else line for line in lines]


class BuildLibrary(build_ext):
    """Builds the library, and writes beside it what it was built for."""

    def get_ext_filename(self, ext_name: str) -> str:
        return ext_name.replace(".", os.sep) + ".so"

    def run(self) -> None:
        target = choose_target()
        print(f"gpuops: building {target}", file=sys.stderr)
        write_rules(Path(self.build_temp), target)
        run_ninja(Path(self.build_temp))

        library = Path(self.get_ext_fullpath(self.extensions[0].name))
        library.parent.mkdir(parents=True, exist_ok=True)
        library.unlink(missing_ok=True)  # A running program keeps the file that it has loaded.
        shutil.copy(Path(self.build_temp, LIBRARY), library)
        info = {
            "version": self.distribution.get_version(),
            "torch_version": torch.__version__,
            "cuda_version": None if target.cpu_only_reason else torch.version.cuda,
            "architectures": target.architectures,
            "cpu_only_reason": target.cpu_only_reason,
            "left_out": target.left_out,
        }
        library.with_name("_build_info.json").write_text(json.dumps(info))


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
setup(
    install_requires=requirements(),
    ext_modules=[Extension("torch_ops.libgpuops", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildLibrary, "build_py": BuildPackageWithSource},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},  # one wheel serves every Python
)
