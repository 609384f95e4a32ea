# The formats of other viewers.
target_sources(truepeak PRIVATE
  ../export.cc names.cc perfetto.cc pprof.cc run_clock.cc tensorboard.cc)
target_include_directories(truepeak SYSTEM PRIVATE ${ISAL_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(truepeak PRIVATE ZLIB::ZLIB ${ISAL_LIBRARY})
