"""How setup.py builds the library. What it builds is in csrc/build.json, which CMake reads too."""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DESCRIPTION = json.loads((ROOT / "csrc" / "build.json").read_text())
