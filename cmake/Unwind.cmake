# The recorder's private copy of libunwind, in lib/truepeak. It and its liblzma get other names, so
# that neither stands in for the program's own, and the recorder may change how it behaves.
set(TRUEPEAK_UNWIND_LIBRARY libtruepeak-unwind.so)
set(unwind_copy ${PROJECT_BINARY_DIR}/lib/truepeak/${TRUEPEAK_UNWIND_LIBRARY})
set(TRUEPEAK_UNWIND_FILES ${unwind_copy})

# interpose/arch/unwind.cc knows the layout of a structure that libunwind keeps private.
file(STRINGS ${UNWIND_INCLUDE_DIR}/libunwind-common.h unwind_version
  REGEX "^#define UNW_VERSION_M(AJOR|INOR)")
list(TRANSFORM unwind_version REPLACE "[^0-9]" "")
list(JOIN unwind_version . unwind_version)
if(unwind_version VERSION_LESS 1.3 OR unwind_version VERSION_GREATER 1.8)
  message(WARNING "truepeak is known to work with libunwind 1.3 to 1.8, and this is "
    "${unwind_version}. Stacks may lack their native frames; "
    "`scripts/test tests/e2e/test_native_stacks.py` tells. The wheel brings its own libunwind.")
endif()

# Not every build of libunwind needs liblzma.
execute_process(COMMAND ${PATCHELF} --print-needed ${UNWIND_LIBRARY}
  OUTPUT_VARIABLE unwind_needs COMMAND_ERROR_IS_FATAL ANY)
set(lzma_commands "")
if(unwind_needs MATCHES "liblzma\\.so\\.5")
  find_library(LZMA_LIBRARY liblzma.so.5 REQUIRED)
  set(lzma_copy ${PROJECT_BINARY_DIR}/lib/truepeak/libtruepeak-lzma.so)
  list(APPEND TRUEPEAK_UNWIND_FILES ${lzma_copy})
  set(lzma_commands
    COMMAND ${CMAKE_COMMAND} -E copy ${LZMA_LIBRARY} ${lzma_copy}
    COMMAND ${PATCHELF} --set-soname libtruepeak-lzma.so ${lzma_copy}
    COMMAND ${PATCHELF} --replace-needed liblzma.so.5 libtruepeak-lzma.so ${unwind_copy}
    DEPENDS ${LZMA_LIBRARY})
endif()

add_custom_command(OUTPUT ${TRUEPEAK_UNWIND_FILES}
  COMMAND ${CMAKE_COMMAND} -E copy ${UNWIND_LIBRARY} ${unwind_copy}
  COMMAND ${PATCHELF} --set-soname ${TRUEPEAK_UNWIND_LIBRARY} ${unwind_copy}
  COMMAND ${PATCHELF} --set-rpath $ORIGIN ${unwind_copy}
  ${lzma_commands}
  DEPENDS ${UNWIND_LIBRARY}
  VERBATIM)
add_custom_target(truepeak_unwind DEPENDS ${unwind_copy})
