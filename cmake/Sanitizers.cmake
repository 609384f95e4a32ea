# The builds of `scripts/test sanitizers` and scripts/fuzz. They are for tests alone: a sanitizer has
# a malloc of its own, so the recorder cannot be preloaded from them.
set(TRUEPEAK_SANITIZE "$ENV{TRUEPEAK_SANITIZE}" CACHE STRING
  "Empty; address, for ASan and UBSan; fuzzer, for those and clang's libFuzzer; or thread")

if(TRUEPEAK_SANITIZE)
  # Optimising would take longer than the tests run.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
endif()

if(TRUEPEAK_SANITIZE STREQUAL "thread")
  # TSan does not follow the fences of interpose/accounting/queue.cc, which order no data.
  add_compile_options(-fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=thread)
elseif(TRUEPEAK_SANITIZE MATCHES "^(address|fuzzer)$")
  if(TRUEPEAK_SANITIZE STREQUAL "fuzzer")
    set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
    add_compile_options(-fsanitize=fuzzer-no-link -Wno-deprecated-declarations)
  endif()
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # The checks that are left out are at nearly every access, and slow to compile.
  add_compile_options(${sanitizers} -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # These options save a quarter of the compile time. The fuzzers still check use after scope.
    add_compile_options(
      -fno-sanitize-address-use-after-scope --param=asan-instrumentation-with-call-threshold=0)
  endif()
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
elseif(TRUEPEAK_SANITIZE)
  message(FATAL_ERROR "TRUEPEAK_SANITIZE is '${TRUEPEAK_SANITIZE}', not address, fuzzer or thread")
endif()
