add_library(cudasim_cupti SHARED activity.cc library.cc memory_records.cc)
target_include_directories(cudasim_cupti PUBLIC ..)
truepeak_compile_in_batches(cudasim_cupti)
target_link_libraries(cudasim_cupti PUBLIC truepeak_cuda_tools_headers
  PRIVATE cudasim_headers ${CMAKE_DL_LIBS})
add_dependencies(cudasim_cupti cudasim_driver)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(cudasim_cupti PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:-Bsymbolic
  -static-libstdc++ -static-libgcc)
# In a folder of its own, so that a test can do without it. ../runtime has the frameworks' edition.
set_target_properties(cudasim_cupti PROPERTIES
  OUTPUT_NAME cupti
  SOVERSION 13
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cudasim/cupti
  LINK_DEPENDS ${exports}
  CXX_VISIBILITY_PRESET default)
