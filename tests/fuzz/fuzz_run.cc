// libFuzzer's entries for the `run` target.

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/targets.h"

namespace truepeak::fuzz {
namespace {

Run Parsed(const uint8_t* data, size_t size) {
  Run run;
  if (!run.ParseFromArray(data, static_cast<int>(size))) run.Clear();
  return run;
}

// 0 if it does not fit.
size_t Store(const Run& run, uint8_t* data, size_t capacity) {
  return run.SerializeToArray(data, static_cast<int>(capacity)) ? run.ByteSizeLong() : 0;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Commands commands =
      std::getenv("TRUEPEAK_FUZZ_ALL_COMMANDS") != nullptr ? Commands::kAll : Commands::kOne;
  FuzzRun({reinterpret_cast<const char*>(data), size}, commands);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  Run run = Parsed(data, size);
  Mutate(run, seed);
  return Store(run, data, capacity);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t capacity,
                                            unsigned seed) {
  Run run = Parsed(data, size);
  CrossOver(run, Parsed(other, other_size), seed);
  return Store(run, out, capacity);
}

}  // namespace truepeak::fuzz
