add_library(truepeak_follow STATIC
  findings.cc gauges.cc growing_reader.cc growing_trace.cc job_follower.cc job_view.cc new_traces.cc process_follower.cc
  recent_peaks.cc running_replay.cc scout.cc)
target_link_libraries(truepeak_follow PUBLIC truepeak_analysis)
truepeak_compile_in_batches(truepeak_follow)
