# Builds libgpuops.so for C++ programs, from the same sources and flags as setup.py.
#   cmake -S . -B build/cmake && cmake --build build/cmake
# It builds against the torch of .venv or python3; -DTORCH_ROOT=... names another, or a LibTorch.
cmake_minimum_required(VERSION 3.24)
project(gpuops LANGUAGES CXX)

# Torch is located by hand: find_package(Torch) refuses a CUDA wheel where there is no nvcc, and
# adds nvcc flags of its own.
set(TORCH_ROOT "" CACHE PATH "The folder with torch's include/ and lib/")
if(NOT TORCH_ROOT)
  find_program(GPUOPS_PYTHON python3 HINTS "${PROJECT_SOURCE_DIR}/.venv/bin")
  execute_process(
    COMMAND "${GPUOPS_PYTHON}" -c "import torch; print(torch.__path__[0])"
    OUTPUT_VARIABLE TORCH_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT EXISTS "${TORCH_ROOT}/include/torch/library.h")
  message(FATAL_ERROR "Found no torch. Install it, or pass -DTORCH_ROOT=<torch or LibTorch folder>.")
endif()

# The autograd node builds on torch's internals, which change between releases.
set(torch_release 2.11)
file(STRINGS "${TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake" torch_version
  REGEX "^set\\(PACKAGE_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+" torch_version "${torch_version}")
if(NOT torch_version VERSION_EQUAL torch_release)
  message(FATAL_ERROR "gpuops needs torch ${torch_release}, but this is torch ${torch_version}.")
endif()

if(DEFINED ENV{CUDA_HOME})
  find_program(GPUOPS_NVCC nvcc PATHS "$ENV{CUDA_HOME}/bin" NO_DEFAULT_PATH)
else()
  find_program(GPUOPS_NVCC nvcc HINTS "$ENV{CUDA_PATH}/bin" PATHS /usr/local/cuda/bin)
endif()
if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cuda.so")
  set(cpu_only_reason "the torch in ${TORCH_ROOT} has no CUDA")
elseif(NOT GPUOPS_NVCC)
  set(cpu_only_reason "nvcc was not found (put it on PATH or set CUDA_HOME)")
endif()

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS csrc/*.cpp)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS csrc/*.cu csrc/*cuda.cpp)
list(FILTER host_sources EXCLUDE REGEX "cuda\\.cpp$")

add_library(gpuops SHARED ${host_sources})
target_include_directories(gpuops PRIVATE csrc)
target_include_directories(gpuops SYSTEM PRIVATE
  "${TORCH_ROOT}/include" "${TORCH_ROOT}/include/torch/csrc/api/include")
# setup.py gets -DNDEBUG from Python's own flags.
set(cxx_flags -std=c++20 -O3 -g0 -fopenmp -fvisibility=hidden -ffp-contract=off -DNDEBUG)
target_compile_options(gpuops PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")
target_link_directories(gpuops PRIVATE "${TORCH_ROOT}/lib")
target_link_libraries(gpuops PRIVATE c10 torch_cpu)
# --no-undefined turns any use of Python into a link error.
target_link_options(gpuops PRIVATE -fopenmp LINKER:--no-undefined)

if(cpu_only_reason)
  message(NOTICE "gpuops: building for the CPU only, because ${cpu_only_reason}")
  return()
endif()

# As in setup.py, TORCH_CUDA_ARCH_LIST decides: "8.0;9.0+PTX" is CMake's "80-real;90".
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  string(REPLACE " " ";" architectures "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(NOT architectures)
    set(architectures 8.0 9.0+PTX)
  endif()
  list(TRANSFORM architectures REPLACE "^([0-9]+)\\.([0-9]a?)" "\\1\\2-real")
  list(TRANSFORM architectures REPLACE "-real\\+PTX" "")
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU architectures")
endif()
set(CMAKE_CUDA_COMPILER "${GPUOPS_NVCC}" CACHE FILEPATH "nvcc")
enable_language(CUDA)
message(STATUS "gpuops: building CUDA kernels for ${CMAKE_CUDA_ARCHITECTURES}")

set(nvcc_flags
  -std=c++20 -O3 -Xcompiler=-fvisibility=hidden -Xfatbin=-compress-all
  -DCUB_WRAPPED_NAMESPACE=gpuops
  # What torch.utils.cpp_extension adds.
  -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF_CONVERSIONS__ -D__CUDA_NO_HALF2_OPERATORS__
  -D__CUDA_NO_BFLOAT16_CONVERSIONS__ --expt-relaxed-constexpr
  # setup.py does not give NDEBUG to nvcc, so no build type may.
  -UNDEBUG)
target_sources(gpuops PRIVATE ${cuda_sources})
target_compile_options(gpuops PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
target_include_directories(gpuops SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpuops PRIVATE c10_cuda torch_cuda)
set_target_properties(gpuops PROPERTIES
  CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared)
