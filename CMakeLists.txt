# Builds libgpuops.so for C++ programs, from the same sources and flags as setup.py, and installs it
# as a package for find_package(gpuops). docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.24)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(gpuops VERSION ${version} LANGUAGES CXX)

set(TORCH_ROOT "" CACHE PATH "The folder with torch's include/ and lib/")
option(GPUOPS_CPU_ONLY "Leave out the CUDA kernels" OFF)

include(cmake/locate_torch.cmake)
gpuops_locate_torch(torch PYTHON_HINT "${PROJECT_SOURCE_DIR}/.venv/bin")
if(torch_error)
  message(FATAL_ERROR "${torch_error}")
elseif(torch_release VERSION_LESS 2.11)
  message(FATAL_ERROR "gpuops needs torch 2.11 or later, but this is torch ${torch_release}. "
    "Upgrade it, or pass -DTORCH_ROOT=<a newer torch or LibTorch folder>.")
endif()
message(STATUS "gpuops: building against torch ${torch_release} in ${torch_root}")

if(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
elseif(DEFINED ENV{CUDA_HOME})
  find_program(nvcc nvcc PATHS "$ENV{CUDA_HOME}/bin" NO_DEFAULT_PATH NO_CACHE)
else()
  find_program(nvcc nvcc HINTS "$ENV{CUDA_PATH}/bin" PATHS /usr/local/cuda/bin NO_CACHE)
endif()
if(GPUOPS_CPU_ONLY OR "$ENV{GPUOPS_CPU_ONLY}")
  set(cpu_only_reason "GPUOPS_CPU_ONLY was set")
elseif(NOT torch_cuda_major)
  set(cpu_only_reason "its torch ${torch_release} has no CUDA")
elseif(NOT nvcc)
  set(cpu_only_reason "nvcc was not found (put it on PATH or set CUDA_HOME)")
endif()

# Sets the variable `name` to what csrc/build.json has under that name.
file(READ csrc/build.json description)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS csrc/build.json)
function(read_description name)
  string(JSON value GET "${description}" ${name})
  if(value MATCHES "^\\[")
    string(REGEX MATCHALL "\"[^\"]*\"" value "${value}")
    string(REPLACE "\"" "" value "${value}")
  endif()
  set(${name} "${value}" PARENT_SCOPE)
endfunction()
foreach(name host_sources bindings precompiled_header includes cxx_flags libraries)
  read_description(${name})
endforeach()

find_program(ccache ccache NO_CACHE)
if(ccache AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${ccache}")
endif()

file(GLOB sources CONFIGURE_DEPENDS ${host_sources})
add_library(gpuops SHARED ${sources})
set_target_properties(gpuops PROPERTIES DEFINE_SYMBOL "")
target_include_directories(gpuops PRIVATE ${includes})
target_include_directories(gpuops SYSTEM PRIVATE ${torch_include_dirs})
target_precompile_headers(gpuops PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/${precompiled_header}>")
target_compile_options(gpuops PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>")
target_link_directories(gpuops PRIVATE "${torch_root}/lib")
target_link_libraries(gpuops PRIVATE ${libraries})
# --no-undefined turns any use of Python into a link error.
target_link_options(gpuops PRIVATE -fopenmp LINKER:--no-undefined)

if(cpu_only_reason)
  message(NOTICE "gpuops: building for the CPU only, because ${cpu_only_reason}")
  string(CONCAT because "${cpu_only_reason}. To use a GPU, fix that and rebuild it from its source "
    "folder: cmake --fresh -B build/cmake && cmake --build build/cmake && cmake --install build/cmake")
  set_property(SOURCE ${bindings} PROPERTY COMPILE_DEFINITIONS "GPUOPS_CPU_ONLY_BECAUSE=\"${because}\"")
else()
  include(cmake/add_cuda_kernels.cmake)
  set(required_cuda_major ${torch_cuda_major})
endif()

include(cmake/install_package.cmake)
