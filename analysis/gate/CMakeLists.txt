add_library(truepeak_gate STATIC
  allowances.cc
  baseline.cc baseline_reader.cc baseline_writer.cc changes.cc job_figures.cc json_file.cc line_highs.cc lines.cc
  measure.cc profile.cc rules.cc sizes.cc soundness.cc verdicts.cc)
target_link_libraries(truepeak_gate PUBLIC truepeak_analysis PRIVATE nlohmann_json::nlohmann_json)
truepeak_compile_in_batches(truepeak_gate)
