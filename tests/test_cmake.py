"""What CMake builds, and what it says to a torch or an nvcc that does not fit, both stand-ins.

These only configure. .ci/check-cmake builds and runs the package.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from buildtools import DESCRIPTION

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(shutil.which("cmake") is None, reason="needs CMake")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def stand_in_torch(folder, release, cuda_major=None):
    version_file = folder / "share/cmake/Torch/TorchConfigVersion.cmake"
    write(version_file, f'set(PACKAGE_VERSION "{release}.0")\n')
    write(folder / "share/cmake/Torch/TorchConfig.cmake", f'set(TORCH_INSTALL_PREFIX "{folder}")')
    if cuda_major:
        write(folder / "lib/libc10_cuda.so", f"libcudart.so.{cuda_major}")
    return folder


def configure(source, build, *options, **variables):
    """Returns whether CMake succeeded, and its output without the line breaks that it adds."""
    environment = os.environ | {"GPUOPS_CPU_ONLY": ""} | variables
    command = ["cmake", "-S", source, "-B", build, *options]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    return result.returncode == 0, " ".join((result.stdout + result.stderr).split())


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The package files of a build against torch 2.12, which configuring alone writes."""
    folder = tmp_path_factory.mktemp("package")
    torch = stand_in_torch(folder / "torch", "2.12")
    succeeded, output = configure(
        ROOT, folder / "build", f"-DTORCH_ROOT={torch}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    )
    assert succeeded, output
    shutil.copy(ROOT / "cmake/locate_torch.cmake", folder / "build")
    return folder / "build"


def configure_program(folder, package, names, *options):
    lines = ["cmake_minimum_required(VERSION 3.24)", "project(program NONE)"]
    lines += [f"find_package({name} REQUIRED)" for name in names]
    write(folder / "CMakeLists.txt", "\n".join(lines))
    return configure(folder, folder / "build", f"-Dgpuops_DIR={package}", *options)


def test_the_sources_and_flags_are_those_of_the_description(package):
    entries = json.loads((package / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    units = {source for source in commands if not source.name.startswith("cmake_pch")}
    assert units == set(ROOT.glob(DESCRIPTION["host_sources"]))
    for unit in units:
        assert set(DESCRIPTION["cxx_flags"]) <= set(commands[unit].split())
        assert "cmake_pch" in commands[unit]
        is_bindings = unit == ROOT / DESCRIPTION["bindings"]
        assert ("GPUOPS_CPU_ONLY_BECAUSE" in commands[unit]) == is_bindings


def test_an_old_torch_is_refused(tmp_path):
    torch = stand_in_torch(tmp_path / "torch", "2.9")
    succeeded, output = configure(ROOT, tmp_path / "build", f"-DTORCH_ROOT={torch}")
    assert not succeeded
    assert "gpuops needs torch 2.11 or later, but this is torch 2.9." in output


def test_an_nvcc_for_another_cuda_is_refused(tmp_path):
    torch = stand_in_torch(tmp_path / "torch", "2.11", cuda_major=13)
    write(tmp_path / "bin/nvcc", "#!/bin/sh\necho release 12.8, V12.8.93\n").chmod(0o755)
    succeeded, output = configure(
        ROOT, tmp_path / "build", f"-DTORCH_ROOT={torch}", CUDA_HOME=str(tmp_path)
    )
    assert not succeeded
    assert f"is for CUDA 12, but the torch in {torch} is for CUDA 13. Pass -D" in output


@pytest.mark.parametrize(
    ("asked", "message"),
    [("7.5 Hopper 12.0+PTX", "leaving out 7.5 12.0+PTX:"), ("7.0;7.5", "has only 7.0 7.5, but")],
)
def test_architectures_that_cannot_be_built_are_named(tmp_path, asked, message):
    torch = stand_in_torch(tmp_path / "torch", "2.11", cuda_major=13)
    nvcc = "#!/bin/sh\necho release 13.0; printf 'sm_%s\\n' 75 80 90\n"
    write(tmp_path / "bin/nvcc", nvcc).chmod(0o755)
    variables = {"CUDA_HOME": str(tmp_path), "TORCH_CUDA_ARCH_LIST": asked}
    assert message in configure(ROOT, tmp_path / "build", f"-DTORCH_ROOT={torch}", **variables)[1]


def test_the_environment_can_ask_for_a_cpu_only_build(tmp_path):
    torch = stand_in_torch(tmp_path / "torch", "2.11", cuda_major=13)
    succeeded, output = configure(
        ROOT, tmp_path / "build", f"-DTORCH_ROOT={torch}", GPUOPS_CPU_ONLY="1"
    )
    assert succeeded, output
    assert "for the CPU only, because GPUOPS_CPU_ONLY was set" in output


@pytest.mark.parametrize("names", [["gpuops"], ["Torch", "gpuops"], ["gpuops", "Torch"]], ids=str)
@pytest.mark.parametrize("release", ["2.11", "2.12", "2.13"])
def test_a_program_must_use_the_release_of_the_build(tmp_path, package, names, release):
    torch = stand_in_torch(tmp_path / "torch", release)
    succeeded, output = configure_program(tmp_path, package, names, f"-DCMAKE_PREFIX_PATH={torch}")
    assert succeeded == (release == "2.12"), output
    if succeeded:
        assert f"with the torch in {torch}" in output
    else:
        assert f"built against torch 2.12, but {torch} is torch {release}. Pass -D" in output
