"""Checks what an sdist and a wheel carry: check_distributions.py SOURCE_FOLDER SDIST WHEEL."""

import sys
import tarfile
import zipfile
from importlib.metadata import version
from pathlib import Path

BUILD_FOLDERS = ("cmake", "csrc", "include", "torch_ops")


def missing_from_sdist(sdist: Path, source: Path) -> set[str]:
    paths = (path for folder in BUILD_FOLDERS for path in (source / folder).rglob("*"))
    wanted = {str(path.relative_to(source)) for path in paths}
    wanted |= {"CMakeLists.txt", "LICENSE", "README.md", "buildtools/rules.py"}
    with tarfile.open(sdist) as archive:
        return wanted - {name.partition("/")[2] for name in archive.getnames()}


def missing_from_wheel(wheel: Path, sdist: Path) -> set[str]:
    info = sdist.name.replace(".tar.gz", ".dist-info")
    torch_release = ".".join(version("torch").split(".")[:2])
    wanted = {
        "torch_ops/py.typed",
        f"torch_ops/{sdist.name}",
        f"{info}/licenses/LICENSE",
        "License-Expression: MIT",
        f"Requires-Dist: torch=={torch_release}.*",
    }
    with zipfile.ZipFile(wheel) as archive:
        return wanted - {
            *archive.namelist(),
            *archive.read(f"{info}/METADATA").decode().split("\n"),
        }


def main(source: Path, sdist: Path, wheel: Path) -> None:
    if missing := missing_from_sdist(sdist, source):
        sys.exit(f"{sdist} lacks {', '.join(sorted(missing))}")
    if missing := missing_from_wheel(wheel, sdist):
        sys.exit(f"{wheel} lacks {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
