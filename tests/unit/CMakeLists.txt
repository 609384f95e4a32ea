add_executable(unit_test
  cluster_test.cc curves_test.cc heap_blocks_test.cc job_test.cc range_map_test.cc replay_test.cc
  names_test.cc secrets_test.cc summary_test.cc trace_builder.cc writer_test.cc growth_test.cc
  trend_test.cc)
target_link_libraries(unit_test PRIVATE truepeak_tools GTest::gmock GTest::gtest_main)
# Optimising GoogleTest's macros takes far longer than running them.
target_compile_options(unit_test PRIVATE -O0)
truepeak_compile_in_batches(unit_test)
gtest_discover_tests(unit_test TEST_PREFIX unit.)

add_executable(device_unit_test
  device_array_size_test.cc device_blocks_test.cc device_framework_pools_test.cc
  device_cards_test.cc device_refusals_test.cc
  device_graphs_test.cc device_support.cc device_virtual_memory_test.cc trace_builder.cc
  ${PROJECT_SOURCE_DIR}/interpose/nvidia/driver/arrays.cc)
target_link_libraries(device_unit_test PRIVATE
  truepeak_analysis truepeak_cuda_headers GTest::gmock GTest::gtest_main)
target_compile_options(device_unit_test PRIVATE -O0)
truepeak_compile_in_batches(device_unit_test)
gtest_discover_tests(device_unit_test TEST_PREFIX unit.)
