# What a program needs to name every ABI of the driver and to read the ledger. The definition makes
# cuda.h declare each export under its own name, where it would rename cuMemAlloc to cuMemAlloc_v2.
add_library(cudasim_headers INTERFACE)
target_include_directories(cudasim_headers INTERFACE include)
target_compile_definitions(cudasim_headers INTERFACE __CUDA_API_VERSION_INTERNAL)
target_link_libraries(cudasim_headers INTERFACE truepeak_cuda_headers)

add_library(cudasim_driver SHARED
  driver/arrays.cc
  driver/calls.cc
  driver/contexts.cc
  driver/device_memory.cc
  driver/devices.cc
  driver/entry_points.cc
  driver/errors.cc
  driver/events.cc
  driver/graph_building.cc
  driver/graph_launch.cc
  driver/graph_queries.cc
  driver/host_memory.cc
  driver/init.cc
  driver/ledger_access.cc
  driver/pointers.cc
  driver/pools.cc
  driver/primary_contexts.cc
  driver/sharing.cc
  driver/stream_capture.cc
  driver/stream_ordered_memory.cc
  driver/streams.cc
  driver/synchronization.cc
  driver/tables/contexts.cc
  driver/tables/graphs.cc
  driver/tables/memory.cc
  driver/tables/streams.cc
  driver/virtual_memory.cc
  state/accounts.cc
  state/address_space.cc
  state/arrays.cc
  state/captures.cc
  state/cards.cc
  state/config.cc
  state/contexts.cc
  state/graph_memory.cc
  state/graphs.cc
  state/ledger.cc
  state/memory.cc
  state/pool.cc
  state/pools.cc
  state/streams.cc
  state/virtual_memory.cc)
target_include_directories(cudasim_driver PRIVATE .)
target_link_libraries(cudasim_driver PUBLIC cudasim_headers)
truepeak_compile_in_batches(cudasim_driver)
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

add_executable(cudasim_test
  driver_tests/arrays_test.cc
  driver_tests/blocks_test.cc
  driver_tests/capture_test.cc
  driver_tests/contexts_test.cc
  driver_tests/graphs_test.cc
  driver_tests/init_test.cc
  driver_tests/pools_test.cc
  driver_tests/sharing_test.cc
  driver_tests/virtual_memory_test.cc)
target_include_directories(cudasim_test PRIVATE .)
truepeak_compile_in_batches(cudasim_test)
target_link_libraries(cudasim_test PRIVATE cudasim_driver GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(cudasim_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cudasim)
# LD_LIBRARY_PATH may name a real driver; an RPATH comes before it, where a RUNPATH would not.
target_link_options(cudasim_test PRIVATE LINKER:--disable-new-dtags)
include(GoogleTest)
gtest_discover_tests(cudasim_test TEST_PREFIX cudasim.)

add_subdirectory(cupti)
add_subdirectory(execution)
add_subdirectory(nvml)
add_subdirectory(runtime)
