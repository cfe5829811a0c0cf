"""Writes the ninja file that compiles and links the library."""

import json
import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

import torch
from torch.utils import cpp_extension

from buildtools import DESCRIPTION, ROOT
from buildtools.target import Target

LIBRARY = "libgpuops.so"
# The compiler takes precompiled.h.gch in the place of a precompiled.h in the same folder.
_HEADER = "precompiled.h"


def write_rules(folder: Path, target: Target) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _HEADER).exists():
        header = Path(DESCRIPTION["precompiled_header"]).relative_to("csrc")
        (folder / _HEADER).write_text(f'#include "{header}"\n')
    (folder / "build.ninja").write_text("\n".join([*_rules(target), *_builds(target), ""]))


def _rules(target: Target) -> list[str]:
    cache = ["ccache"] if shutil.which("ccache") else []
    cxx = shlex.split(os.environ.get("CXX", "c++"))
    includes = [f"-I{ROOT / folder}" for folder in DESCRIPTION["includes"]]
    host = [*cache, *cxx, *DESCRIPTION["cxx_flags"], *includes]
    host += [f"-isystem{folder}" for folder in cpp_extension.include_paths()]
    host += shlex.split(os.environ.get("CXXFLAGS", ""))
    device = [*cache, str(target.nvcc), *DESCRIPTION["nvcc_flags"], *includes]
    device += [
        f"-gencode=arch=compute_{x.partition('_')[2]},code={x}" for x in target.architectures
    ]
    if "CC" in os.environ:
        device += ["-ccbin", os.environ["CC"]]

    libraries, folders = DESCRIPTION["libraries"], cpp_extension.library_paths()
    if not target.cpu_only_reason:
        libraries = [*libraries, *DESCRIPTION["cuda_libraries"], "cudart"]
        folders = cpp_extension.library_paths("cuda")
    link = [*(f"-L{folder}" for folder in folders), *(f"-l{name}" for name in libraries)]
    link += shlex.split(os.environ.get("LDFLAGS", ""))

    compiling = "-MMD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  deps = gcc"
    return [
        f"rule host\n  command = {_words(host)} $options {compiling}",
        f"rule device\n  command = {_words(device)} {compiling}",
        f"rule link\n  command = {_words(cxx)} -shared -fopenmp $in {_words(link)} -o $out",
    ]


def _builds(target: Target) -> list[str]:
    # Another torch in the same place must not reuse the objects.
    torch_version = _path(Path(torch.version.__file__))
    builds = [f"build {_HEADER}.gch: host {_HEADER} | {torch_version}\n  options = -xc++-header"]
    objects = []
    patterns = [] if target.cpu_only_reason else DESCRIPTION["cuda_sources"]
    for source in (each for pattern in patterns for each in sorted(ROOT.glob(pattern))):
        objects.append(_path(source.relative_to(ROOT)) + ".o")
        builds.append(f"build {objects[-1]}: device {_path(source)}")
    for source in sorted(ROOT.glob(DESCRIPTION["host_sources"])):
        options = ["-fpch-preprocess", "-include", _HEADER]
        if source == ROOT / DESCRIPTION["bindings"]:
            options.append(_option_of_bindings(target))
        objects.append(_path(source.relative_to(ROOT)) + ".o")
        builds.append(f"build {objects[-1]}: host {_path(source)} | {_HEADER}.gch")
        builds.append(f"  options = {_words(options)}")
    return [*builds, f"build {LIBRARY}: link {' '.join(objects)}"]


def _option_of_bindings(target: Target) -> str:
    if not target.cpu_only_reason:
        return f"-isystem{target.nvcc.parents[1] / 'include'}"
    message = (
        f"{target.cpu_only_reason}. `python -m torch_ops` prints the command that rebuilds it."
    )
    return f"-DGPUOPS_CPU_ONLY_BECAUSE={json.dumps(message)}"


def _words(command: Iterable[str]) -> str:
    return shlex.join(command).replace("$", "$$")


def _path(path: Path) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")
