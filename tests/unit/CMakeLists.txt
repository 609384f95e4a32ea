add_executable(unit_test
  job_test.cc range_map_test.cc replay_test.cc summary_test.cc trace_builder.cc writer_test.cc)
target_link_libraries(unit_test PRIVATE truepeak_formats GTest::gmock GTest::gtest_main)
# Optimising GoogleTest's macros takes far longer than running them.
target_compile_options(unit_test PRIVATE -O0)
gtest_discover_tests(unit_test TEST_PREFIX unit.)
