"""Prints what gpuops needs to build and run, plus the extras named as arguments.

`pip install .[test]` would install the same, but would also compile the library from scratch.
"""

import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).parents[1]


def requirements(extras: list[str]) -> list[str]:
    with (ROOT / "pyproject.toml").open("rb") as file:
        settings = tomllib.load(file)
    to_run = (ROOT / "requirements.txt").read_text().splitlines()
    project = settings["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [*settings["build-system"]["requires"], *to_run, *optional]


if __name__ == "__main__":
    print("\n".join(requirements(sys.argv[1:])))
