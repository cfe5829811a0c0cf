# Adds the kernels to the gpuops target, compiling with ${nvcc}.

execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE nvcc_banner COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "release ([0-9]+)" _ "${nvcc_banner}")
if(NOT CMAKE_MATCH_1 EQUAL torch_cuda_major)
  message(FATAL_ERROR
    "${nvcc} is for CUDA ${CMAKE_MATCH_1}, but the torch in ${torch_root} is for CUDA "
    "${torch_cuda_major}. Pass -DCMAKE_CUDA_COMPILER=<a CUDA ${torch_cuda_major} nvcc>, "
    "-DTORCH_ROOT=<a torch for CUDA ${CMAKE_MATCH_1}> or -DGPUOPS_CPU_ONLY=ON.")
endif()

foreach(name cuda_sources nvcc_flags cuda_libraries oldest_architecture default_architectures)
  read_description(${name})
endforeach()

# As in setup.py, TORCH_CUDA_ARCH_LIST decides: "8.0;9.0+PTX" is CMake's "80-real;90".
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  string(REGEX MATCHALL "[^ ;,]+" words "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(NOT words)
    string(REPLACE " " ";" words "${default_architectures}")
  endif()
  foreach(word ${words})
    string(JSON entries ERROR_VARIABLE unnamed GET "${description}" architecture_names "${word}")
    if(unnamed)
      set(entries "${word}")
    endif()
    string(REPLACE " " ";" entries "${entries}")
    list(APPEND asked ${entries})
  endforeach()
  execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE known_to_nvcc)
  foreach(entry ${asked})
    string(REGEX REPLACE "^([0-9]+)\\.([0-9]).*" "\\1\\2" number "${entry}")
    if(number GREATER_EQUAL oldest_architecture AND known_to_nvcc MATCHES "sm_${number}\n")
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

file(GLOB sources CONFIGURE_DEPENDS ${cuda_sources})
target_sources(gpuops PRIVATE ${sources})
target_compile_options(gpuops PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
target_include_directories(gpuops SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpuops PRIVATE ${cuda_libraries})
set_target_properties(gpuops PROPERTIES
  CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared
  CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
