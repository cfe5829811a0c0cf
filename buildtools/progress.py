"""Runs ninja behind a progress bar. Only what the compilers have to say is printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

_WIDTH = 30
# ccache keeps the users of a precompiled header only with these.
_SETTINGS = {"NINJA_STATUS": "step %f/%t ", "CCACHE_SLOPPINESS": "pch_defines,time_macros"}


def run_ninja(folder: Path) -> None:
    jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
    try:
        ninja = subprocess.Popen(
            ["ninja", f"-j{jobs}"],
            cwd=folder,
            env=os.environ | _SETTINGS,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        sys.exit("gpuops builds with ninja, but there is none on PATH. Run: pip install ninja")
    for line in ninja.stdout or ():
        if step := re.match(r"step (\d+)/(\d+) ", line):
            _draw(int(step[1]), int(step[2]))
        elif not line.startswith("ninja: no work"):
            print(line, end="", file=sys.stderr)
    if ninja.wait() != 0:
        sys.exit("gpuops: the build failed; the compiler's message is above.")


def _draw(done: int, steps: int) -> None:
    bar = ("#" * (_WIDTH * done // steps)).ljust(_WIDTH, "-")
    end = "\r" if sys.stderr.isatty() and done < steps else "\n"
    print(f"gpuops: [{bar}] {done}/{steps}", end=end, file=sys.stderr, flush=True)
