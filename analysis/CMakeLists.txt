add_library(truepeak_analysis STATIC
  analyze.cc blind_spots.cc cupti_check.cc device_replay.cc driver_blocks.cc event_reader.cc
  frame_reader.cc framework_pools.cc graph_plan.cc job_totals.cc launches.cc mappings.cc
  memory_replay.cc narrow.cc nvtx_names.cc open_buffers.cc process_analysis.cc process_roles.cc
  run_files.cc series.cc statistics.cc step_peaks.cc trace_file.cc virtual_memory.cc)
target_link_libraries(truepeak_analysis PUBLIC
  truepeak_schema truepeak_wire
  absl::flat_hash_map absl::status absl::statusor absl::str_format absl::strings)
