// libFuzzer's entry for the `baseline` target.

#include <cstdint>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truepeak::fuzz::FuzzBaseline({reinterpret_cast<const char*>(data), size});
  return 0;
}
