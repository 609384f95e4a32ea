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

// A #! line may name its own file.
constexpr int kMaxIndirections = 8;

bool IsPythonName(std::string_view name) {
  for (const std::string_view stem : {"python", "pypy"}) {
    if (!name.starts_with(stem)) continue;
    // A version, and the letters of an ABI.
    return name.find_first_not_of("0123456789.dmt", stem.size()) == std::string_view::npos;
  }
  return false;
}

// Nothing unless the file starts with a #! line.
Words InterpreterOf(const std::string& path) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return {};
  char line[256] = {};
  std::ifstream(path).getline(line, sizeof line);
  if (!std::string_view(line).starts_with("#!")) return {};
  return absl::StrSplit(line + 2, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

// The command that `env` would run. Nothing if there is none, or it has options not known here.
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
    // Before the #! line: pyenv's python3 is a shell script.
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
