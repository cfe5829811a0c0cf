# Locates torch, for the build and for the installed package. find_package(Torch) will not do: it
# refuses a CUDA wheel where there is no nvcc, and adds nvcc flags of its own.

# gpuops_locate_torch(<out> [FALLBACK <torch folder>] [PYTHON_HINT <folder with python3>])
#
# Sets <out>_error, or else <out>_root, <out>_include_dirs, <out>_release (such as 2.11) and
# <out>_cuda_major (empty if that torch has no CUDA).
function(gpuops_locate_torch out)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FALLBACK;PYTHON_HINT" "")
  _gpuops_choose_torch(root "${arg_FALLBACK}" "${arg_PYTHON_HINT}")
  set(version_file "${root}/share/cmake/Torch/TorchConfigVersion.cmake")
  if(NOT root OR NOT EXISTS "${version_file}")
    if(root)
      set(where " in ${root}")
    else()
      set(where "")
    endif()
    set(${out}_error
      "gpuops found no torch${where}. Install it, or pass -DTORCH_ROOT=<torch or LibTorch folder>."
      PARENT_SCOPE)
    return()
  endif()

  file(STRINGS "${version_file}" version_line REGEX "^set\\(PACKAGE_VERSION ")
  string(REGEX MATCH "[0-9]+\\.[0-9]+" release "${version_line}")
  _gpuops_read_cuda_major(cuda_major "${root}")
  set(${out}_error "" PARENT_SCOPE)
  set(${out}_root "${root}" PARENT_SCOPE)
  set(${out}_include_dirs "${root}/include" "${root}/include/torch/csrc/api/include" PARENT_SCOPE)
  set(${out}_release "${release}" PARENT_SCOPE)
  set(${out}_cuda_major "${cuda_major}" PARENT_SCOPE)
endfunction()

function(_gpuops_choose_torch out fallback python_hint)
  # Where find_package(Torch) would look. A set variable would stop the search, hence the prefixes.
  find_path(_gpuops_config_dir TorchConfig.cmake HINTS ${Torch_DIR} ${Torch_ROOT}
    PATH_SUFFIXES share/cmake/Torch Torch NO_CMAKE_SYSTEM_PATH NO_CACHE)
  if(Torch_FOUND)  # A program can hold only one torch.
    set(root "${TORCH_INSTALL_PREFIX}")
  elseif(TORCH_ROOT)
    set(root "${TORCH_ROOT}")
  elseif(_gpuops_config_dir)
    set(root "${_gpuops_config_dir}/../../..")
  elseif(fallback AND EXISTS "${fallback}")
    set(root "${fallback}")
  else()
    find_program(_gpuops_python python3 HINTS ${python_hint} NO_CACHE)
    execute_process(COMMAND "${_gpuops_python}" -c "import torch; print(torch.__path__[0])"
      OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(root)
    get_filename_component(root "${root}" ABSOLUTE)
  endif()
  set(${out} "${root}" PARENT_SCOPE)
endfunction()

# The runtime that torch links says which CUDA it is for, in a wheel and in a LibTorch alike.
function(_gpuops_read_cuda_major out root)
  set(${out} "" PARENT_SCOPE)
  if(EXISTS "${root}/lib/libc10_cuda.so")
    set(runtime_name "libcudart[-0-9a-f]*\\.so\\.([0-9]+)")
    file(STRINGS "${root}/lib/libc10_cuda.so" runtime REGEX "${runtime_name}" LIMIT_COUNT 1)
    string(REGEX MATCH "${runtime_name}" _ "${runtime}")
    set(${out} "${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()
