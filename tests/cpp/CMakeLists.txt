# Built by .ci/check-cmake against an installed CPU-only package.
cmake_minimum_required(VERSION 3.24)
project(functions_test LANGUAGES CXX)

find_package(gpuops REQUIRED)

add_executable(functions_test functions_test.cpp)
target_link_libraries(functions_test PRIVATE gpuops::gpuops)
