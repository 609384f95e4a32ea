# The recorder finds its Python side at lib/truepeak/python, beside itself.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py *.inc py.typed)
set(copies "")
foreach(source IN LISTS sources)
  set(copy ${PROJECT_BINARY_DIR}/lib/truepeak/python/${source})
  add_custom_command(OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy}
    DEPENDS ${source})
  list(APPEND copies ${copy})
endforeach()
add_custom_target(truepeak_python ALL DEPENDS ${copies})
