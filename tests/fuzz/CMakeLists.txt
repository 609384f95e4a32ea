# Only a sanitized build compiles these. Any other still describes them, for scripts/lint.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(schema ${generated}/tests/fuzz/run.pb)
add_custom_command(OUTPUT ${schema}.cc ${schema}.h
  COMMAND protobuf::protoc --experimental_allow_proto3_optional --proto_path=${PROJECT_SOURCE_DIR}
          --cpp_out=${generated} ${CMAKE_CURRENT_SOURCE_DIR}/run.proto
  DEPENDS run.proto truepeak_schema)
add_custom_target(fuzz_schema_source ALL DEPENDS ${schema}.h)
add_library(fuzz_schema STATIC EXCLUDE_FROM_ALL ${schema}.cc)
add_dependencies(fuzz_schema fuzz_schema_source)
target_link_libraries(fuzz_schema PUBLIC truepeak_schema)
target_compile_options(fuzz_schema PRIVATE -w -fno-sanitize=all)

add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL run_folder.cc targets.cc)
target_link_libraries(fuzz_targets PUBLIC fuzz_schema truepeak_tools)
target_compile_options(fuzz_targets PRIVATE -Wno-missing-field-initializers)
truepeak_compile_in_batches(fuzz_targets)

add_executable(fuzz_replay EXCLUDE_FROM_ALL replay.cc)
add_executable(fuzz_baseline EXCLUDE_FROM_ALL fuzz_baseline.cc)
add_executable(fuzz_run EXCLUDE_FROM_ALL fuzz_run.cc mutator.cc)
truepeak_compile_in_batches(fuzz_run)
foreach(program fuzz_replay fuzz_baseline fuzz_run)
  target_link_libraries(${program} PRIVATE fuzz_targets)
endforeach()

if(TRUEPEAK_SANITIZE STREQUAL "fuzzer")
  # What the harness itself covers is no reason to keep an input.
  foreach(target fuzz_targets fuzz_baseline fuzz_run)
    target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link)
  endforeach()
  target_link_options(fuzz_baseline PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_run PRIVATE -fsanitize=fuzzer)
endif()
