# The headers of protobuf, abseil and the JSON library take far longer than our code, in the compiler
# and in clang-tidy alike, so files are compiled in batches. The price: names that are private to a
# file must differ within its batch, unless they can be overloads.

# Gives the target every .cc file of these folders. Each BATCHED folder is one batch, and so are
# folders that are joined as in `io+terminal`. Each file of a SEPARATE folder is compiled alone.
function(truepeak_add_folders target)
  cmake_parse_arguments(PARSE_ARGV 1 folders "" "" "BATCHED;SEPARATE")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(entry IN LISTS folders_BATCHED folders_SEPARATE)
    string(REPLACE "+" "/*.cc;" patterns ${entry}/*.cc)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    target_sources(${target} PRIVATE ${sources})
    if(entry IN_LIST folders_BATCHED)
      string(MAKE_C_IDENTIFIER ${entry} batch)
      set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${batch})
    endif()
  endforeach()
endfunction()

# For a target that lists its own files.
function(truepeak_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()
