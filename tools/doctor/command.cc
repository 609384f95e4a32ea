#include "tools/doctor/command.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/program_kind.h"

namespace truepeak::doctor {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// The most #! lines and `env` commands to follow: a #! line may name its own file.
constexpr int kMaxIndirections = 8;

bool IsPythonName(std::string_view name) {
  for (const std::string_view stem : {"python", "pypy"}) {
    if (!name.starts_with(stem)) continue;
    // The rest may be a version and the letters of an ABI, as in python3.13t.
    return name.find_first_not_of("0123456789.dmt", stem.size()) == std::string_view::npos;
  }
  return false;
}

// The words of the file's #! line; empty if it has no such line.
Words InterpreterOf(const std::string& path) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return {};
  char line[256] = {};
  std::ifstream(path).getline(line, sizeof line);
  if (!std::string_view(line).starts_with("#!")) return {};
  return absl::StrSplit(line + 2, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

// Applies the settings of an `env` command to this process, and returns the command that `env`
// would run. Empty if there is no command, or if `env` has an option that is not known here.
Words ApplyEnv(const Words& words) {
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "-S" || *word == "--") continue;
    if (*word == "-i") {
      clearenv();
    } else if (*word == "-u" && word + 1 != words.end()) {
      unsetenv((++word)->c_str());
    } else if (word->starts_with('-')) {
      break;
    } else if (const size_t equals = word->find('='); equals != std::string::npos) {
      setenv(word->substr(0, equals).c_str(), word->c_str() + equals + 1, 1);
    } else {
      return {word, words.end()};
    }
  }
  return {};
}

}  // namespace

Command AdoptCommand(Words words) {
  Command command;
  for (int i = 0; i < kMaxIndirections; ++i) {
    command.program = FindProgram(words.front().c_str()).view();
    const std::string name = fs::path(command.program).filename();
    // Test the name before the #! line, since pyenv's python3 is a shell script.
    if (IsPythonName(name)) {
      command.python = ParsePythonArguments(std::span(words).subspan(1));
      break;
    }
    Words next = name == "env" ? ApplyEnv(words) : InterpreterOf(command.program);
    if (next.empty()) break;
    if (name != "env") {
      if (InspectProgram(command.program.c_str()) == ProgramKind::kMissing) break;
      next.push_back(command.program);
      next.insert(next.end(), words.begin() + 1, words.end());
    }
    words = std::move(next);
  }
  return command;
}

}  // namespace truepeak::doctor
