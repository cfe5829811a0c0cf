# Adds the kernels and their bindings to the gpuops target, compiling with ${nvcc}.

execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE nvcc_banner COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release ([0-9]+)" _ "${nvcc_banner}")
if(NOT CMAKE_MATCH_1 EQUAL torch_cuda_major)
  message(FATAL_ERROR
    "${nvcc} is for CUDA ${CMAKE_MATCH_1}, but the torch in ${torch_root} is for CUDA "
    "${torch_cuda_major}. Pass -DCMAKE_CUDA_COMPILER=<a CUDA ${torch_cuda_major} nvcc>, "
    "-DTORCH_ROOT=<a torch for CUDA ${CMAKE_MATCH_1}> or -DGPUOPS_CPU_ONLY=ON.")
endif()

# As in setup.py, TORCH_CUDA_ARCH_LIST decides: "8.0;9.0+PTX" is CMake's "80-real;90".
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  string(REGEX MATCHALL "[^ ;,]+" asked "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(NOT asked)
    set(asked 8.0 9.0+PTX)
  endif()
  foreach(name_and_entry Ampere=8.0 Ada=8.9+PTX Hopper=9.0+PTX Blackwell=10.0\;12.0+PTX)
    string(REGEX MATCH "(.*)=(.*)" _ "${name_and_entry}")
    string(REPLACE "${CMAKE_MATCH_1}" "${CMAKE_MATCH_2}" asked "${asked}")
  endforeach()
  execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE known_to_nvcc)
  foreach(entry ${asked})
    string(REGEX REPLACE "^([0-9]+)\\.([0-9]).*" "\\1\\2" number "${entry}")
    if(number GREATER_EQUAL 80 AND known_to_nvcc MATCHES "sm_${number}\n")
      list(APPEND architectures "${entry}")
    else()
      string(APPEND left_out " ${entry}")
    endif()
  endforeach()
  set(requirement "an architecture from 8.0 on that your nvcc knows")
  if(NOT architectures)
    message(FATAL_ERROR "TORCH_CUDA_ARCH_LIST has only${left_out}, but gpuops needs "
      "${requirement}. Add one, or pass -DGPUOPS_CPU_ONLY=ON.")
  elseif(left_out)
    message(NOTICE "gpuops: leaving out${left_out}: it needs ${requirement}")
  endif()
  list(TRANSFORM architectures REPLACE "^([0-9]+)\\.([0-9]a?)" "\\1\\2-real")
  list(TRANSFORM architectures REPLACE "-real\\+PTX" "")
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU architectures")
endif()
set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "nvcc")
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
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS csrc/*.cu csrc/*cuda.cpp)
target_sources(gpuops PRIVATE ${cuda_sources})
target_compile_options(gpuops PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
target_include_directories(gpuops SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpuops PRIVATE c10_cuda torch_cuda)
set_target_properties(gpuops PROPERTIES
  CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared)
