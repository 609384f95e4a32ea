cmake_minimum_required(VERSION 3.22)
project(truepeak VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "truepeak supports Linux on x86-64 only")
endif()

option(TRUEPEAK_BUILD_TESTS "Build the tests, the simulated CUDA driver and the benchmarks" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

include(cmake/Batches.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/CudaTools.cmake)
include(cmake/Unwind.cmake)

add_library(truepeak_header INTERFACE)
target_include_directories(truepeak_header INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(truepeak_header INTERFACE ${CMAKE_DL_LIBS})
add_library(truepeak::header ALIAS truepeak_header)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(interpose)
add_subdirectory(python)
add_subdirectory(analysis)
add_subdirectory(tools)
add_subdirectory(examples)
include(cmake/Install.cmake)

if(TRUEPEAK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
