#pragma once

#include <cuda.h>

#include <cstdlib>
#include <iostream>
#include <string>

namespace gpu {

// Tells scripts/gpu-check that this machine lacks what the scenario needs.
inline constexpr int kExitUnsupported = 77;

[[noreturn]] inline void Fail(const std::string& message, int exit_code = 1) {
  std::cerr << message << "\n";
  std::exit(exit_code);
}

// For the runtime's results too, which have the driver's numbers.
inline void Expect(int result, int expected = CUDA_SUCCESS, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  if (result == expected) return;
  const std::string path = file;
  Fail(path.substr(path.rfind('/') + 1) + ":" + std::to_string(line) + ": CUDA answered " +
           std::to_string(result) + ", not " + std::to_string(expected),
       result == CUDA_ERROR_NOT_SUPPORTED ? kExitUnsupported : 1);
}

}  // namespace gpu
