# Compiles a target's files several at a time. The headers of protobuf, abseil and the JSON library
# take far longer than our code, in the compiler and in clang-tidy alike. The price: names that are
# private to a file must differ within the target, unless they can be overloads.
function(truepeak_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()

# The same with a batch for each of these folders. The target's other files are compiled alone.
function(truepeak_compile_folders_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "^${folder}/")
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()
