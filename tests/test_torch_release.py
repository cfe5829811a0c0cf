"""Both builds stop at once on another release of torch, here a stand-in for it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.parametrize("release", ["2.1", "2.12"])


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_setup_py_stops_with_one_line(tmp_path, release):
    write(tmp_path / "torch/__init__.py", f"__version__ = '{release}.0'")
    write(tmp_path / "torch/utils/cpp_extension.py")
    command = [sys.executable, ROOT / "setup.py", "--version"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == f"gpuops needs torch 2.11, but this is torch {release}.0.\n"


@pytest.mark.skipif(shutil.which("cmake") is None, reason="needs CMake")
def test_cmake_stops(tmp_path, release):
    write(tmp_path / "include/torch/library.h")
    version_file = tmp_path / "share/cmake/Torch/TorchConfigVersion.cmake"
    write(version_file, f'set(PACKAGE_VERSION "{release}.0")\n')
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DTORCH_ROOT={tmp_path}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"gpuops needs torch 2.11, but this is torch {release}." in result.stderr
