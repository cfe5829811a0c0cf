"""Which torch a build loads into, and what the others are told."""

import os
import subprocess
import sys

import pytest
import torch

from torch_ops import BuildInfo, _library
from torch_ops.__main__ import coverage

CUDA_BUILD = BuildInfo("0.1.0", "2.11.0+cu130", "13.0", ("sm_90",))
CPU_BUILD = BuildInfo("0.1.0", "2.11.0+cu130", None, (), "nvcc was not found")
NIGHTLY = "2.11.0.dev20260101+cu130"
NIGHTLY_BUILD = BuildInfo("0.1.0", NIGHTLY, "13.0", ("sm_90",))


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Loads a library of one C function from tmp_path, as `built` and into the given torch."""

    def run(built, version, cuda, source="int answer(void) { return 42; }"):
        compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libgpuops.so"]
        if source is not None:
            subprocess.run(compiler, input=source, text=True, check=True)
        monkeypatch.setattr(_library, "_FOLDER", tmp_path)
        monkeypatch.setattr(_library, "build_info", lambda: built)
        monkeypatch.setattr(torch, "__version__", version)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.ops, "loaded_libraries", set())
        _library.load()

    return run


@pytest.mark.parametrize(
    ("built", "version", "cuda"),
    [
        (CUDA_BUILD, "2.11.0+cu130", "13.0"),
        (CUDA_BUILD, "2.11.1+cu132", "13.2"),
        (CPU_BUILD, "2.11.0+cpu", None),
        (NIGHTLY_BUILD, NIGHTLY, "13.0"),
    ],
)
def test_a_torch_that_fits(load, tmp_path, built, version, cuda):
    load(built, version, cuda)
    assert torch.ops.loaded_libraries == {str(tmp_path / "libgpuops.so")}


@pytest.mark.parametrize(
    ("built", "version", "cuda"),
    [
        (CUDA_BUILD, "2.12.0+cu130", "13.0"),
        (CPU_BUILD, "2.1.0+cpu", None),
        (CUDA_BUILD, "2.11.0+cpu", None),
        (CUDA_BUILD, "2.11.0+cu128", "12.8"),
        (CUDA_BUILD, NIGHTLY, "13.0"),
        (CPU_BUILD, "2.11.0a0+git1234567", None),
        (NIGHTLY_BUILD, "2.11.0.dev20260102+cu130", "13.0"),
        (NIGHTLY_BUILD, "2.11.0+cu130", "13.0"),
    ],
)
def test_another_torch_is_refused_before_loading(load, built, version, cuda):
    with pytest.raises(ImportError) as error:
        load(built, version, cuda)
    assert str(error.value) == (
        f"gpuops was built against torch {built.torch_version}, but this is torch {version}. "
        f"Rebuild it: {_library.rebuild_command()}"
    )
    assert not torch.ops.loaded_libraries


def test_a_torch_of_the_same_version_that_lacks_a_symbol(load):
    source = "int not_in_torch(void); int answer(void) { return not_in_torch(); }"
    with pytest.raises(ImportError, match=r"was compiled differently\. Rebuild it: ") as error:
        load(CUDA_BUILD, "2.11.0+cu130", "13.0", source)
    assert "undefined symbol" not in str(error.value)
    assert error.value.__suppress_context__


def test_any_other_failure_keeps_the_loaders_reason(load):
    with pytest.raises(ImportError, match=r"No such file or directory\. Rebuild it: "):
        load(CUDA_BUILD, "2.11.0+cu130", "13.0", source=None)


@pytest.mark.parametrize("is_installed", [False, True])
def test_the_shell_passes_folder_and_variables_to_the_build(monkeypatch, tmp_path, is_installed):
    package = tmp_path / "a user's folder" / "torch_ops"
    package.mkdir(parents=True)
    sdist = package / "torch_gpuops-0.1.0.tar.gz"
    if is_installed:
        sdist.touch()
    stand_in = tmp_path / "make"  # and Python
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$LIST" "$@" > "$0.log"\n')
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(sys, "executable", str(stand_in))
    monkeypatch.setattr(_library, "_FOLDER", package)

    subprocess.run(_library.rebuild_command(LIST="8.0;9.0"), shell=True, check=True)
    variable, *arguments = (tmp_path / "make.log").read_text().splitlines()
    assert variable == "8.0;9.0"
    assert str(sdist if is_installed else package.parent) in arguments


def test_the_report_says_how_to_cover_a_gpu():
    assert coverage(CUDA_BUILD, (9, 0)) == "covered"
    assert "TORCH_CUDA_ARCH_LIST=8.6 " in coverage(CUDA_BUILD, (8, 6))
    assert "needs sm_80 or later" in coverage(CUDA_BUILD, (7, 5))
