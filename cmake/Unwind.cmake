# The recorder's private copy of libunwind, in lib/truepeak. It and its liblzma get other names, so
# that neither stands in for the program's own, and the recorder may change how it behaves.
find_path(UNWIND_INCLUDE_DIR libunwind-x86_64.h REQUIRED)
find_library(UNWIND_LIBRARY libunwind.so.8 REQUIRED)
find_library(LZMA_LIBRARY liblzma.so.5 REQUIRED)
find_program(PATCHELF patchelf REQUIRED)

set(TRUEPEAK_UNWIND_LIBRARY libtruepeak-unwind.so)
set(unwind_copy ${PROJECT_BINARY_DIR}/lib/truepeak/${TRUEPEAK_UNWIND_LIBRARY})
set(lzma_copy ${PROJECT_BINARY_DIR}/lib/truepeak/libtruepeak-lzma.so)
add_custom_command(OUTPUT ${unwind_copy} ${lzma_copy}
  COMMAND ${CMAKE_COMMAND} -E copy ${LZMA_LIBRARY} ${lzma_copy}
  COMMAND ${PATCHELF} --set-soname libtruepeak-lzma.so ${lzma_copy}
  COMMAND ${CMAKE_COMMAND} -E copy ${UNWIND_LIBRARY} ${unwind_copy}
  COMMAND ${PATCHELF} --set-soname ${TRUEPEAK_UNWIND_LIBRARY} ${unwind_copy}
  COMMAND ${PATCHELF} --replace-needed liblzma.so.5 libtruepeak-lzma.so ${unwind_copy}
  COMMAND ${PATCHELF} --set-rpath $ORIGIN ${unwind_copy}
  DEPENDS ${UNWIND_LIBRARY} ${LZMA_LIBRARY}
  VERBATIM)
add_custom_target(truepeak_unwind DEPENDS ${unwind_copy})
