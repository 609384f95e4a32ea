#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/job/python_arguments.h"

namespace truepeak::doctor {

// What a command line would execute, after `env` and #! lines.
struct Command {
  std::string program;
  // Set only if the program is named like a Python interpreter.
  std::optional<PythonArguments> python;
};

// Resolves the command without running it, and applies any settings of `env` to this process.
Command AdoptCommand(std::vector<std::string> words);

}  // namespace truepeak::doctor
