add_library(truepeak_formats STATIC
  formats/answer.cc formats/csv.cc formats/explanation.cc formats/explanation_json.cc
  formats/json.cc formats/markdown.cc formats/overview.cc formats/process_table.cc
  formats/card_remarks.cc formats/scope_table.cc
  formats/growth_explanation.cc
  formats/spread.cc formats/summary_cause.cc formats/text.cc formats/words.cc)
target_link_libraries(truepeak_formats PUBLIC truepeak_analysis PRIVATE nlohmann_json::nlohmann_json)
truepeak_compile_in_batches(truepeak_formats)

# The commands that only read and write files, which tests/fuzz calls too.
add_library(truepeak_file_commands STATIC
  drafts.cc dump.cc explain.cc messages.cc output_files.cc progress_bar.cc reduce.cc report.cc)
target_link_libraries(truepeak_file_commands PUBLIC truepeak_formats)
truepeak_compile_in_batches(truepeak_file_commands)

add_executable(truepeak
  main.cc doctor.cc environment.cc run.cc
  doctor/command.cc doctor/cuda_checks.cc doctor/files.cc doctor/inquiry.cc doctor/interpreter.cc
  doctor/nvidia.cc doctor/pool_checks.cc doctor/program_checks.cc doctor/recorder_check.cc
  doctor/screen.cc doctor/variable_checks.cc
  run/child.cc run/exit_report.cc run/job.cc run/output_folder.cc run/preload.cc run/seal_run.cc)
target_link_libraries(truepeak PRIVATE
  truepeak_cuda_headers truepeak_file_commands CLI11::CLI11 ${CMAKE_DL_LIBS})
target_link_options(truepeak PRIVATE
  LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list)
set_target_properties(truepeak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(truepeak truepeak_preload truepeak_python)
truepeak_compile_in_batches(truepeak)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(export)
add_subdirectory(gate)
add_subdirectory(html)
add_subdirectory(live)

# A copy for another machine may bring its libraries; see scripts/gpu-check. Unlike LD_LIBRARY_PATH,
# an RPATH does not reach the recorded command, and unlike a RUNPATH it serves the libraries too.
set_target_properties(truepeak PROPERTIES BUILD_RPATH $ORIGIN/../lib/truepeak/bundled)
target_link_options(truepeak PRIVATE LINKER:--disable-new-dtags)
