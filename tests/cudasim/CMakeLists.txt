# What a program needs to name every ABI of the driver and to read the ledger. The definition makes
# cuda.h declare each export under its own name, where it would rename cuMemAlloc to cuMemAlloc_v2.
add_library(cudasim_headers INTERFACE)
target_include_directories(cudasim_headers INTERFACE include)
target_compile_definitions(cudasim_headers INTERFACE __CUDA_API_VERSION_INTERNAL)
target_link_libraries(cudasim_headers INTERFACE truepeak_cuda_headers)

add_library(cudasim_driver SHARED)
truepeak_add_folders(cudasim_driver BATCHED driver driver/graphs driver/tables execution state)
target_include_directories(cudasim_driver PRIVATE .)
target_link_libraries(cudasim_driver PUBLIC cudasim_headers)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map)
target_link_options(cudasim_driver PRIVATE
  LINKER:--version-script=${exports}
  LINKER:--no-undefined
  # cuGetProcAddress must answer with our functions even when a preloaded library has their names.
  LINKER:-Bsymbolic
  # Like the real driver, bring no C++ runtime into the program.
  -static-libstdc++ -static-libgcc)
set_target_properties(cudasim_driver PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cudasim
  LINK_DEPENDS ${exports}
  CXX_VISIBILITY_PRESET default)

add_executable(cudasim_test)
truepeak_add_folders(cudasim_test BATCHED driver_tests)
target_include_directories(cudasim_test PRIVATE .)
# Optimising GoogleTest's macros takes far longer than running them.
target_compile_options(cudasim_test PRIVATE -O0)
target_link_libraries(cudasim_test PRIVATE cudasim_driver GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(cudasim_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cudasim)
# LD_LIBRARY_PATH may name a real driver; an RPATH comes before it, where a RUNPATH would not.
target_link_options(cudasim_test PRIVATE LINKER:--disable-new-dtags)
include(GoogleTest)
gtest_discover_tests(cudasim_test TEST_PREFIX cudasim.)

add_subdirectory(cupti)
add_subdirectory(nvml)
add_subdirectory(runtime)
