cmake_minimum_required(VERSION 3.24)
project(train_scripted LANGUAGES CXX)

find_package(gpuops REQUIRED)

add_executable(train_scripted train_scripted.cpp)
target_link_libraries(train_scripted PRIVATE gpuops::gpuops)
