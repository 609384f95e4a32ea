# The regression gate's commands and their output.
add_library(truepeak_gate_commands OBJECT
  ../baseline.cc ../check.cc ../diff.cc comparison.cc findings.cc junit.cc measured_run.cc
  phrases.cc scorecard.cc)
target_link_libraries(truepeak_gate_commands
  PUBLIC truepeak_formats truepeak_gate PRIVATE nlohmann_json::nlohmann_json)
truepeak_compile_in_batches(truepeak_gate_commands)
target_link_libraries(truepeak_file_commands PRIVATE truepeak_gate_commands)
