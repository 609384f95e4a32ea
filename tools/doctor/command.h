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

// Executes nothing, but gives this process the variables that `env` would give the program.
Command AdoptCommand(std::vector<std::string> words);

}  // namespace truepeak::doctor
