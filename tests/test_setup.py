"""What setup.py decides before it compiles, against stand-ins for torch, setuptools and nvcc."""

import runpy
import sys
from pathlib import Path

import pytest
import setuptools
import torch
from torch.utils import cpp_extension

from buildtools.progress import run_ninja
from buildtools.rules import write_rules
from buildtools.target import choose_target

ROOT = Path(__file__).parents[1]


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    """Makes this look like the machine described."""

    def apply(
        version="2.11.0+cu130", cuda="13.0", nvcc="13.0", cpu_only="", architectures="9.0", gpus=()
    ):
        if nvcc is not None:
            banner = f"echo 'Cuda compilation tools, release {nvcc}, V0'"
            write_program(tmp_path / "bin/nvcc", f"{banner}; printf 'sm_%s\\n' 75 80 86 90 100 120")
        monkeypatch.setenv("GPUOPS_CPU_ONLY", cpu_only)
        monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", architectures)
        monkeypatch.setattr(torch, "__version__", version)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_device_capability", gpus.__getitem__)
        monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(tmp_path))

    return apply


@pytest.fixture
def run_setup(monkeypatch, pretend):
    """Runs setup.py, and returns what it passes to setuptools."""

    def run(command="bdist_wheel", **machine):
        pretend(**machine)
        arguments = {}
        monkeypatch.chdir(ROOT)
        monkeypatch.setattr(sys, "argv", ["setup.py", command])
        monkeypatch.setattr(sys, "path", [*sys.path])
        monkeypatch.setattr(setuptools, "setup", arguments.update)
        runpy.run_path("setup.py")
        return arguments

    return run


@pytest.fixture
def target_on(pretend):
    def choose(**machine):
        pretend(**machine)
        return choose_target()

    return choose


def refusal(run, **arguments):
    with pytest.raises(SystemExit) as stop:
        run(**arguments)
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
def test_an_nvcc_that_does_not_match_torch(target_on, nvcc, named):
    message = refusal(target_on, nvcc=nvcc)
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
def test_when_cuda_is_compiled(target_on, tmp_path, machine, with_cuda):
    write_rules(tmp_path, target_on(**machine))
    rules = (tmp_path / "build.ninja").read_text()
    assert (".cu.o: device" in rules) == with_cuda
    assert ("-ltorch_cuda" in rules) == with_cuda
    assert ("GPUOPS_CPU_ONLY_BECAUSE" in rules) != with_cuda


@pytest.mark.parametrize(
    ("command", "version", "requirement"),
    [
        ("bdist_wheel", "2.11.0+cu130", "torch==2.11.*"),
        ("bdist_wheel", "2.14.1", "torch==2.14.*"),
        ("sdist", "2.14.1", "torch>=2.11"),
    ],
)
def test_only_what_is_compiled_is_tied_to_one_torch(run_setup, command, version, requirement):
    assert run_setup(command, version=version)["install_requires"] == [requirement, "tqdm"]


@pytest.mark.parametrize(
    ("asked", "built", "left_out"),
    [
        (
            "7.5 8.0 8.6 9.0 10.0 12.0+PTX",
            "sm_80 sm_86 sm_90 sm_100 sm_120 compute_120",
            "7.5",
        ),
        ("5.2;7.0+PTX;9.0a", "sm_90a", "5.2 7.0+PTX"),
        ("Turing  Hopper", "sm_90 compute_90", "Turing"),
        ("9.0,10.3,99.9", "sm_90", "10.3 99.9"),
    ],
)
def test_architectures_that_cannot_be_built_are_left_out(target_on, asked, built, left_out):
    target = target_on(architectures=asked)
    assert set(target.architectures) == set(built.split())
    assert f"leaving out {left_out}:" in str(target)


def test_a_list_without_any_architecture_of_ours(target_on):
    message = refusal(target_on, architectures="7.0 7.5+PTX")
    assert "is '7.0 7.5+PTX', but gpuops needs an architecture from 8.0 on" in message


@pytest.mark.parametrize("gpus", [(), [(8, 6)]])
def test_an_install_covers_gpus_that_the_build_cannot_see(target_on, gpus):
    assert target_on(architectures="", gpus=gpus).architectures == ["compute_90", "sm_80", "sm_90"]


def test_native_is_each_gpu_that_is_present(target_on):
    target = target_on(architectures="native", gpus=[(9, 0), (7, 5), (8, 6), (9, 0)])
    assert str(target) == "for sm_86 sm_90"


@pytest.mark.parametrize("gpus", [(), [(7, 5)]])
def test_native_without_a_gpu_of_ours_needs_no_fitting_nvcc(target_on, gpus):
    target = target_on(architectures="native", gpus=gpus, nvcc="12.8")
    assert str(target).startswith("for the CPU only, because no GPU from sm_80 on was found")


def test_progress_is_a_bar_and_the_compilers_words(monkeypatch, tmp_path, capsys):
    steps = "echo 'step 1/2 c++ -c a.cpp'; echo 'a.cpp: warning'; echo 'step 2/2 c++ -shared'"
    write_program(tmp_path / "ninja", steps)
    monkeypatch.setenv("PATH", str(tmp_path))
    run_ninja(tmp_path)
    assert capsys.readouterr().err.splitlines() == [
        f"gpuops: [{'#' * 15}{'-' * 15}] 1/2",
        "a.cpp: warning",
        f"gpuops: [{'#' * 30}] 2/2",
    ]


def test_a_missing_or_failing_ninja_stops_the_build(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Run: pip install ninja" in refusal(run_ninja, folder=tmp_path)
    write_program(tmp_path / "ninja", "exit 1")
    assert "the build failed" in refusal(run_ninja, folder=tmp_path)
