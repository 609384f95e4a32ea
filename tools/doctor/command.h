#pragma once

#include <optional>
#include <string>
#include <vector>

namespace truepeak::doctor {

struct PythonArguments {
  // Those of I, E, S and s that are given: they change where modules are found.
  std::string flags;
  // The text of -c.
  std::string code;
  // The script, and any later .py file, since the script may be a launcher.
  std::vector<std::string> scripts;
};

// What a command line would execute, after `env` and #! lines.
struct Command {
  std::string program;
  // Only if the program has the name of an interpreter.
  std::optional<PythonArguments> python;
};

// Executes nothing, but gives this process the variables that `env` would give the program.
Command AdoptCommand(std::vector<std::string> words);

}  // namespace truepeak::doctor
