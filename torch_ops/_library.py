"""Finds the compiled library, checks that it fits this torch, and loads it."""

import json
import re
import shlex
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class BuildInfo:
    """What the library was built from and for, as `build_info` returns it.

    In `architectures`, sm_XY is machine code and compute_XY is PTX. `left_out` has the entries of
    TORCH_CUDA_ARCH_LIST that could not be built. In a CPU-only build, `cuda_version` is None and
    `cpu_only_reason` says why.
    """

    version: str
    torch_version: str
    cuda_version: str | None
    architectures: tuple[str, ...]
    cpu_only_reason: str | None = None
    left_out: tuple[str, ...] = ()

    def covers(self, capability: tuple[int, int]) -> bool:
        """Whether the kernels can run on a GPU of this compute capability."""
        return any(_runs_on(architecture, capability) for architecture in self.architectures)


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    kind, _, number = architecture.partition("_")
    built = divmod(int(number.rstrip("a")), 10)
    if number.endswith("a"):
        return built == capability
    # The driver compiles PTX for any later GPU. Machine code stays within its major version.
    return built <= capability and (kind == "compute" or built[0] == capability[0])


@cache
def build_info() -> BuildInfo:
    """Describes the compiled library."""
    try:
        fields = json.loads((_FOLDER / "_build_info.json").read_text())
    except FileNotFoundError:
        raise ImportError(
            f"gpuops has not been built in {_FOLDER}. If you installed it with pip, import it from "
            f"another folder. To build it here, run: {rebuild_command()}"
        ) from None
    lists = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return BuildInfo(**fields | lists)


def can_use_gpu() -> bool:
    return torch.cuda.is_available() and build_info().cuda_version is not None


def rebuild_command(**variables: str) -> str:
    """A shell command that compiles this copy of gpuops again, with these environment variables."""
    settings = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    # An installed package carries its own sdist. A checkout has none.
    sdist = next(_FOLDER.glob("*.tar.gz"), None)
    if sdist is None:
        make = ["make", "-C", str(_FOLDER.parent), "library", "VENV=", f"PYTHON={sys.executable}"]
        return settings + shlex.join(make)
    pip = shlex.join([sys.executable, "-m", "pip", "install"])
    return (
        f"{pip} torch 'setuptools>=77' ninja && {settings}{pip} --no-build-isolation "
        f"--force-reinstall --no-deps --no-cache-dir {shlex.quote(str(sdist))}"
    )


def _abi(torch_version: str) -> str:
    """Releases of one minor version share an ABI. A nightly or a source build has its own."""
    release = re.fullmatch(r"(\d+\.\d+)\.\d+(\.post\d+)?(\+.*)?", torch_version)
    return release[1] if release else torch_version


def _fits_this_torch(built: BuildInfo) -> bool:
    same_cuda = built.cuda_version is None or (
        built.cuda_version.split(".")[0] == str(torch.version.cuda).split(".")[0]
    )
    return same_cuda and _abi(built.torch_version) == _abi(str(torch.__version__))


def load() -> None:
    """Registers torch.ops.gpuops, or says why it cannot."""
    built = build_info()
    built_against = f"gpuops was built against torch {built.torch_version}"
    cure = f"Rebuild it: {rebuild_command()}"
    # Checked first, since a library that links to another torch may still crash in it.
    if not _fits_this_torch(built):
        raise ImportError(f"{built_against}, but this is torch {torch.__version__}. {cure}")
    try:
        torch.ops.load_library(str(_FOLDER / "libgpuops.so"))
    except OSError as error:
        reason = str(error.__cause__ or error)
        if "undefined symbol" in reason:
            reason = f"this torch {torch.__version__} was compiled differently"
        raise ImportError(f"{built_against}, and does not load: {reason}. {cure}") from None
