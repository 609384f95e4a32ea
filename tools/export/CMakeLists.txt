# The formats of other viewers.
target_sources(truepeak_file_commands PRIVATE
  ../export.cc names.cc perfetto.cc pprof.cc run_clock.cc tensorboard.cc)
target_include_directories(truepeak_file_commands SYSTEM PRIVATE
  ${ISAL_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(truepeak_file_commands PRIVATE ZLIB::ZLIB ${ISAL_LIBRARY})
