"""The choice of torch for a machine's nvcc, against a stand-in nvcc."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "pick_torch.py"


def pick(cuda_home, release=None, cpu_only=""):
    if release is not None:
        nvcc = cuda_home / "bin" / "nvcc"
        nvcc.parent.mkdir()
        nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V0'\n")
        nvcc.chmod(0o755)
    environment = os.environ | {"CUDA_HOME": str(cuda_home), "GPUOPS_CPU_ONLY": cpu_only}
    return subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("release", [None, "13.0", "13.1"])
def test_pypi_serves_cuda_13_and_machines_without_nvcc(tmp_path, release):
    assert pick(tmp_path, release).stdout == "torch==2.11.0\n"


@pytest.mark.parametrize(
    ("release", "variant"),
    [("12.4", "cu126"), ("12.6", "cu126"), ("12.8", "cu128"), ("12.9", "cu128")],
)
def test_cuda_12_gets_a_wheel_from_pytorchs_index(tmp_path, release, variant):
    assert pick(tmp_path, release).stdout.split() == [
        f"torch==2.11.0+{variant}",
        "--index-url",
        f"https://download.pytorch.org/whl/{variant}",
    ]


@pytest.mark.parametrize(
    ("release", "message"), [("11.8", "needs CUDA 12 or 13"), ("unknown", "names no release")]
)
def test_any_other_nvcc_gets_one_line(tmp_path, release, message):
    result = pick(tmp_path, release)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_cpu_only_build_ignores_nvcc(tmp_path):
    assert pick(tmp_path, "11.8", cpu_only="1").stdout == "torch==2.11.0\n"
