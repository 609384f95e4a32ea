add_library(truepeak_analysis STATIC
  analyze.cc blind_spots.cc cupti_check.cc curves.cc event_reader.cc frame_reader.cc heap_blocks.cc job_totals.cc
  launches.cc memory_replay.cc narrow.cc nvtx_names.cc open_buffers.cc process_analysis.cc
  process_roles.cc run_files.cc scope_peaks.cc snapshots.cc statistics.cc step_peaks.cc trace_file.cc
  abridge.cc crew.cc host_replay.cc rank_set.cc rank_spread.cc ranks.cc step_sieve.cc
  cards.cc kept_holders.cc reduce.cc refusals.cc summary_facts.cc
  causes/attribution.cc causes/cause.cc causes/choice.cc causes/definitions.cc causes/elf_file.cc
  causes/installed_files.cc python_arguments.cc
  causes/function_names.cc causes/libraries.cc causes/out_of_memory.cc
  causes/repeated_layers.cc causes/symbols.cc chunk_decoder.cc process_facts.cc limits.cc
  causes/growers.cc causes/growth_choice.cc compilers.cc growth/growth.cc growth/growth_tracker.cc
  growth/holder_filter.cc growth/holder_history.cc growth/least_squares.cc growth/trend.cc
  growth/worker_growth.cc)
target_include_directories(truepeak_analysis SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
target_link_libraries(truepeak_analysis
  PUBLIC truepeak_ledger truepeak_schema truepeak_wire
    absl::flat_hash_map absl::status absl::statusor absl::str_format absl::strings
    Threads::Threads
  PRIVATE ${LIBDW_LIBRARY} ${LIBELF_LIBRARY})
truepeak_compile_in_batches(truepeak_analysis)

add_subdirectory(follow)
add_subdirectory(gate)
