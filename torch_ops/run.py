"""Runs a Python script or module with `torch_ops.enable()`, without changing it.

python -m torch_ops.run train.py --epochs 3
torchrun --nproc-per-node 8 -m torch_ops.run train.py --epochs 3
"""

import argparse
import importlib.util
import os
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import torch_ops
from torch_ops._interop.spawned import call_in_spawned_processes


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ops.run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--report", action="store_true", help="print the report at the end")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="script [arguments]")
    options = parser.parse_args()
    if not options.command:
        parser.error("name the script to run")
    script = options.command[0]
    sys.argv = options.command
    try:
        code, program = _load_module(script) if options.is_module else _load_script(script)
    except (OSError, ImportError) as error:
        parser.error(str(error))

    # Unlike runpy's, this `__main__` stays, for what the script pickles as the process exits.
    sys.modules["__main__"] = program
    switch = torch_ops.enable()
    call_in_spawned_processes(torch_ops.enable)
    try:
        exec(code, vars(program))
    finally:
        if options.report:
            rank = f" of rank {os.environ['RANK']}" if "RANK" in os.environ else ""
            print(f"gpuops report{rank}:\n{switch.report()}", file=sys.stderr)


def _load_script(name: str) -> tuple[CodeType, ModuleType]:
    path, program = Path(name).absolute(), ModuleType("__main__")
    program.__file__ = str(path)
    sys.path[0] = str(path.resolve().parent)  # As `python script` has it.
    return compile(path.read_bytes(), path, "exec"), program


def _load_module(name: str) -> tuple[CodeType, ModuleType]:
    spec: Any = importlib.util.find_spec(name)
    if spec is None:
        raise ImportError(f"there is no module {name}")
    if spec.submodule_search_locations is not None:
        return _load_module(f"{name}.__main__")
    program = importlib.util.module_from_spec(spec)
    program.__name__, sys.argv[0] = "__main__", spec.origin
    return spec.loader.get_code(spec.name), program


if __name__ == "__main__":
    main()
