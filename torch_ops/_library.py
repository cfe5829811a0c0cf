"""Finds the compiled library, checks that it fits this torch, and loads it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

_FOLDER = Path(__file__).parent
REBUILD = "pip install --no-build-isolation --force-reinstall --no-deps ."


@dataclass(frozen=True)
class BuildInfo:
    """What the library was built from and for."""

    version: str
    torch_version: str
    cuda_version: str | None  # None in a CPU-only build
    architectures: tuple[str, ...]  # sm_XY is machine code, compute_XY is PTX
    cpu_only_reason: str | None = None  # why the CUDA kernels were left out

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
            f"gpuops has not been built in {_FOLDER}. In its source folder, run `make library`, "
            "or run `pip install --no-build-isolation .` and import it from another folder."
        ) from None
    return BuildInfo(**fields | {"architectures": tuple(fields["architectures"])})


def load() -> None:
    """Registers torch.ops.gpuops, unless the dynamic linker would fail on this torch."""
    built = build_info()
    same_release = built.torch_version.split(".")[:2] == torch.__version__.split(".")[:2]
    same_cuda = built.cuda_version is None or (
        built.cuda_version.split(".")[0] == str(torch.version.cuda).split(".")[0]
    )
    if not (same_release and same_cuda):
        raise ImportError(
            f"gpuops was built against torch {built.torch_version}, but this is torch "
            f"{torch.__version__}. Rebuild it from its source folder: {REBUILD}"
        )
    torch.ops.load_library(str(_FOLDER / "libgpuops.so"))
