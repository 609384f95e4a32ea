#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/io/environment.h"

// Runs code that may hang or crash, such as a GPU driver or a user's Python, in a child process.
namespace truepeak::doctor {

using Fields = std::vector<std::string>;

struct Reply {
  // What the child printed between NUL bytes.
  Fields fields;
  // What the child printed before the first NUL byte.
  std::string other_output;
};

// Runs `question` in a child process. An error completes the sentence "It ...": the child crashed,
// exited with a failure, or was killed at the limit.
absl::StatusOr<Reply> Inquire(const std::function<Fields()>& question, std::chrono::seconds limit);

// Replaces the child process by `command`. Call it from a `question` of Inquire.
[[noreturn]] void Become(const std::vector<std::string>& command, const Variables& variables = {});

}  // namespace truepeak::doctor
