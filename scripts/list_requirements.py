"""Prints what pyproject.toml needs to build and run, plus the extras named as arguments.

`pip install .[test]` would install the same, but would also compile the library from scratch.
"""

import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def requirements(extras: list[str]) -> list[str]:
    with (Path(__file__).parents[1] / "pyproject.toml").open("rb") as file:
        settings = tomllib.load(file)
    project = settings["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [*settings["build-system"]["requires"], *project["dependencies"], *optional]


if __name__ == "__main__":
    print("\n".join(requirements(sys.argv[1:])))
