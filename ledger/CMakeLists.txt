set(sources
  blind_spots.cc device_replay.cc driver_blocks.cc framework_pools.cc graph_plan.cc mappings.cc
  peak_holders.cc reducer.cc scope_levels.cc series.cc step_markers.cc summary_records.cc
  virtual_memory.cc)

add_library(truepeak_ledger STATIC ${sources})
target_link_libraries(truepeak_ledger PUBLIC truepeak_wire truepeak_schema absl::flat_hash_map)
truepeak_compile_in_batches(truepeak_ledger)

# The recorder's copy: see platform.h.
add_library(truepeak_recorder_ledger STATIC ${sources})
target_compile_definitions(truepeak_recorder_ledger PUBLIC TRUEPEAK_IN_RECORDER)
target_link_libraries(truepeak_recorder_ledger PUBLIC truepeak_wire)
truepeak_guest_code(truepeak_recorder_ledger)
truepeak_compile_in_batches(truepeak_recorder_ledger)
