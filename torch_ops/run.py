"""Runs a Python script or module with `torch_ops.enable()`, without changing it.

python -m torch_ops.run train.py --epochs 3
torchrun --nproc-per-node 8 -m torch_ops.run train.py --epochs 3
"""

import argparse
import os
import runpy
import sys
from pathlib import Path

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
    if not options.is_module and not Path(script).exists():
        parser.error(f"there is no file {script}")

    sys.argv = options.command
    switch = torch_ops.enable()
    call_in_spawned_processes(torch_ops.enable)
    try:
        if options.is_module:
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = str(Path(script).resolve().parent)  # As `python script` has it.
            runpy.run_path(script, run_name="__main__")
    finally:
        if options.report:
            rank = f" of rank {os.environ['RANK']}" if "RANK" in os.environ else ""
            print(f"gpuops report{rank}:\n{switch.report()}", file=sys.stderr)


if __name__ == "__main__":
    main()
