#pragma once

#include <span>
#include <string>
#include <vector>

namespace truepeak {

struct PythonArguments {
  // The letters of whichever of -I, -E, -S and -s are given: they change where modules are found.
  std::string flags;
  // The text of -c.
  std::string code;
  // The script's path, or the name after -m. Empty with -c, and for standard input.
  std::string program;
  // The script, and any later .py file, since the script may be a launcher.
  std::vector<std::string> scripts;
};

// `words` are those after the interpreter's own name.
PythonArguments ParsePythonArguments(std::span<const std::string> words);

}  // namespace truepeak
