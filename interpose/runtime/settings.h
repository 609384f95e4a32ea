#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/fixed_string.h"
#include "base/variables.h"

namespace truepeak {

// The TRUEPEAK_* variables as this program was given them. It may change its environment later.
struct Settings {
  // Absolute. Empty when nothing is to be recorded.
  Path output;
  Path buffer_dir;
  FixedString<128> launch_id;
  // A StackMode.
  uint32_t stacks = 0;
  bool stacks_are_malformed = false;
  bool cupti = false;
  // Whether TRUEPEAK_CUPTI is other than 0, 1 or empty.
  bool cupti_is_malformed = false;
  bool summary = false;
  bool summary_is_malformed = false;
  uint64_t max_size_bytes = 0;
  bool max_size_is_malformed = false;
  // 0 unless steps go by the clock.
  uint64_t step_interval_ns = 0;
  bool step_interval_is_malformed = false;

  // Each as NAME=VALUE, for children that are started without them.
  std::span<const char* const> variables;
};

// Reads the environment on the first call, which is made before there are other threads.
const Settings& GetSettings();

// Like getenv, but it works before libc has started and is not replaced by the program's own.
std::string_view GetVariable(std::string_view name);

// Prefixes a relative path with the working directory.
void MakeAbsolute(std::string_view path, Path* absolute);

}  // namespace truepeak
