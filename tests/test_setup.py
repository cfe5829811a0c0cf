"""What setup.py decides before it compiles, against stand-ins for torch, setuptools and nvcc."""

import os
import runpy
import sys
from pathlib import Path

import pytest
import setuptools
import torch
from torch.utils import cpp_extension

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run_setup(monkeypatch, tmp_path):
    """Runs setup.py, and returns what it passes to setuptools."""

    def run(
        command="bdist_wheel",
        version="2.11.0+cu130",
        cuda="13.0",
        nvcc=None,
        cpu_only="",
        architectures="9.0",
    ):
        if nvcc is not None:
            program = tmp_path / "bin" / "nvcc"
            program.parent.mkdir()
            program.write_text(
                f"#!/bin/sh\necho 'Cuda compilation tools, release {nvcc}, V0'\n"
                "printf 'sm_%s\\n' 75 80 86 90 100 120\n"
            )
            program.chmod(0o755)
        arguments = {}
        monkeypatch.chdir(ROOT)
        monkeypatch.setenv("GPUOPS_CPU_ONLY", cpu_only)
        monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", architectures)
        monkeypatch.setattr(sys, "argv", ["setup.py", command])
        monkeypatch.setattr(torch, "__version__", version)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(tmp_path))
        monkeypatch.setattr(setuptools, "setup", arguments.update)
        runpy.run_path("setup.py")
        return arguments

    return run


def refusal(run_setup, **machine):
    with pytest.raises(SystemExit) as stop:
        run_setup(**machine)
    assert "\n" not in stop.value.code
    return stop.value.code


def test_build_isolation_hides_torch(run_setup, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    message = refusal(run_setup)
    assert "found no 'torch': pip's build isolation" in message
    assert "pip install --no-build-isolation" in message


@pytest.mark.parametrize("version", ["1.13.1", "2.9.1", "2.10.0+cu130"])
def test_an_old_torch(run_setup, version):
    assert refusal(run_setup, version=version) == (
        f"gpuops needs torch 2.11 or later, but this is torch {version}. "
        "Run: pip install 'torch>=2.11'"
    )


def test_an_old_setuptools(run_setup, monkeypatch):
    monkeypatch.setattr(setuptools, "__version__", "65.5.0")
    assert "but this is 65.5.0. Run: pip install torch 'setuptools>=77'" in refusal(run_setup)


@pytest.mark.parametrize(("nvcc", "named"), [("12.8", "12.8"), ("?", "of no known release")])
def test_an_nvcc_that_does_not_match_torch(run_setup, nvcc, named):
    message = refusal(run_setup, nvcc=nvcc)
    assert f"nvcc is CUDA {named}, but torch 2.11.0+cu130 needs CUDA 13." in message
    assert "CUDA_HOME=/usr/local/cuda-13.0 pip install" in message
    assert "GPUOPS_CPU_ONLY=1" in message


@pytest.mark.parametrize(
    ("machine", "with_cuda"),
    [
        ({"nvcc": "13.0"}, True),
        ({"nvcc": "13.2"}, True),
        ({"nvcc": None}, False),
        ({"nvcc": "12.8", "cpu_only": "1"}, False),
        ({"nvcc": "12.8", "version": "2.11.0+cpu", "cuda": None}, False),
    ],
)
def test_when_cuda_is_compiled(run_setup, machine, with_cuda):
    (library,) = run_setup(**machine)["ext_modules"]
    assert any(source.endswith((".cu", "cuda.cpp")) for source in library.sources) == with_cuda


@pytest.mark.parametrize(
    ("command", "version", "requirement"),
    [
        ("bdist_wheel", "2.11.0+cu130", "torch==2.11.*"),
        ("bdist_wheel", "2.14.1", "torch==2.14.*"),
        ("sdist", "2.14.1", "torch>=2.11"),
    ],
)
def test_only_what_is_compiled_is_tied_to_one_torch(run_setup, command, version, requirement):
    assert run_setup(command, version)["install_requires"] == [requirement, "tqdm"]


@pytest.mark.parametrize(
    ("asked", "built", "left_out"),
    [
        ("7.5 8.0 8.6 9.0 10.0 12.0+PTX", "8.0;8.6;9.0;10.0;12.0+PTX", "7.5"),
        ("5.2;7.0+PTX;9.0a", "9.0a", "5.2 7.0+PTX"),
        ("Turing  Hopper", "Hopper", "Turing"),
        ("9.0,10.3,99.9", "9.0", "10.3 99.9"),
    ],
)
def test_architectures_that_cannot_be_built_are_left_out(run_setup, capsys, asked, built, left_out):
    run_setup(nvcc="13.0", architectures=asked)
    assert os.environ["TORCH_CUDA_ARCH_LIST"] == built
    assert f"leaving out {left_out}:" in capsys.readouterr().err


def test_a_list_without_any_architecture_of_ours(run_setup):
    message = refusal(run_setup, nvcc="13.0", architectures="7.0 7.5+PTX")
    assert "is '7.0 7.5+PTX', but gpuops needs an architecture from 8.0 on" in message
