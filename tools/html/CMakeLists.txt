# The HTML report. Its page is put together at build time, and linked into the command.

# In order: they share one scope.
set(scripts
  dom.js words.js data.js axes.js painter.js chart.js timeline_panel.js timeline.js step_chart.js
  flame.js holders.js step_detail.js tables.js answer.js main.js)
list(TRANSFORM scripts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page "-DSCRIPTS=${scripts}"
    -DLIBRARY=${TRUEPEAK_DYGRAPHS} -DLICENSE=${TRUEPEAK_DYGRAPHS_LICENSE} -DOUTPUT=${page}
    -P ${PROJECT_SOURCE_DIR}/cmake/HtmlPage.cmake
  DEPENDS page/page.html page/style.css ${scripts} ${TRUEPEAK_DYGRAPHS} ${TRUEPEAK_DYGRAPHS_LICENSE}
    ${PROJECT_SOURCE_DIR}/cmake/HtmlPage.cmake
  VERBATIM)
set_source_files_properties(page_template.cc PROPERTIES
  OBJECT_DEPENDS ${page} COMPILE_DEFINITIONS TRUEPEAK_PAGE_PATH="${page}")

add_library(truepeak_html STATIC
  curve_data.cc encoding.cc holder_data.cc html.cc moments.cc page_data.cc page_template.cc
  process_list.cc stack_table.cc step_data.cc ${page})
target_include_directories(truepeak_html SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(truepeak_html PUBLIC truepeak_formats PRIVATE nlohmann_json::nlohmann_json)
truepeak_compile_in_batches(truepeak_html)
target_link_libraries(truepeak_file_commands PRIVATE truepeak_html)
