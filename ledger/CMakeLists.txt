add_library(truepeak_ledger STATIC)
target_link_libraries(truepeak_ledger PUBLIC truepeak_wire truepeak_schema absl::flat_hash_map)

# The same sources, compiled to run inside the traced program: see platform.h.
add_library(truepeak_recorder_ledger STATIC)
target_compile_definitions(truepeak_recorder_ledger PUBLIC TRUEPEAK_IN_RECORDER)
target_link_libraries(truepeak_recorder_ledger PUBLIC truepeak_wire)
truepeak_guest_code(truepeak_recorder_ledger)

foreach(target truepeak_ledger truepeak_recorder_ledger)
  truepeak_add_folders(${target} BATCHED accounting device model summary)
endforeach()
