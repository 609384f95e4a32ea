# Compiles a target's files several at a time. The headers of protobuf, abseil and the JSON library
# take far longer than our code, in the compiler and in clang-tidy alike. The price: names that are
# private to a file must differ within the target.
function(truepeak_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()
