#pragma once

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace cuda_programs {

// Not exit(): other threads may still be running.
[[noreturn]] inline void Fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(1);
}

inline void Require(bool holds, const std::string& message) {
  if (!holds) Fail(message);
}

// Every call's result is checked, so a wrapper that changes one fails the program.
inline void Expect(CUresult result, CUresult expected = CUDA_SUCCESS,
                   const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (result == expected) return;
  Fail(std::string(file) + ":" + std::to_string(line) + ": the driver answered " +
       std::to_string(result) + ", not " + std::to_string(expected));
}

}  // namespace cuda_programs
