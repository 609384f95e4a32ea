add_library(cudasim_nvml SHARED absent.cc devices.cc errors.cc library.cc memory.cc settings.cc)
target_include_directories(cudasim_nvml PRIVATE ..)
truepeak_compile_in_batches(cudasim_nvml)
# Makes nvml.h declare each export under its own name.
target_compile_definitions(cudasim_nvml PUBLIC NVML_NO_UNVERSIONED_FUNC_DEFS)
target_link_libraries(cudasim_nvml PUBLIC cudasim_driver truepeak_cuda_tools_headers)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(cudasim_nvml PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:-Bsymbolic
  -static-libstdc++ -static-libgcc)
set_target_properties(cudasim_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cudasim
  LINK_DEPENDS ${exports}
  CXX_VISIBILITY_PRESET default)

add_executable(cudasim_nvml_test nvml_test.cc)
target_link_libraries(cudasim_nvml_test PRIVATE cudasim_nvml GTest::gtest_main)
target_compile_options(cudasim_nvml_test PRIVATE -O0)
# LD_LIBRARY_PATH may name the real library; an RPATH comes before it, where a RUNPATH would not.
target_link_options(cudasim_nvml_test PRIVATE LINKER:--disable-new-dtags)
gtest_discover_tests(cudasim_nvml_test TEST_PREFIX cudasim.)
