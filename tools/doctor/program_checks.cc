#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/elf_symbols.h"
#include "base/program_kind.h"
#include "tools/doctor/checks.h"

namespace truepeak::doctor {
namespace {

constexpr char kTopic[] = "program";

Finding ExamineSanitizedProgram(const std::string& path) {
  struct Sanitizer {
    const char* symbol_prefix;
    const char* name;
    const char* flag;
  };
  // AddressSanitizer contains LeakSanitizer, so it comes first.
  constexpr Sanitizer kSanitizers[] = {{"__asan_", "AddressSanitizer", "-fsanitize=address"},
                                       {"__tsan_", "ThreadSanitizer", "-fsanitize=thread"},
                                       {"__msan_", "MemorySanitizer", "-fsanitize=memory"},
                                       {"__lsan_init", "LeakSanitizer", "-fsanitize=leak"}};
  const auto problem = [&](const char* name, const char* flag) {
    return Problem(kTopic,
                   absl::StrCat(path, " is built with ", name, ", so it will run unrecorded"),
                   absl::StrCat("record a build without ", flag));
  };
  const ElfSymbols exported(path.c_str(), ElfSymbols::kExported);
  const ElfSymbols all(path.c_str(), ElfSymbols::kAll);
  for (const Sanitizer& sanitizer : kSanitizers) {
    const auto mentions = [&](const ElfSymbols& table) {
      return std::ranges::any_of(table.all(), [&](const Elf64_Sym& symbol) {
        return table.NameOf(symbol).starts_with(sanitizer.symbol_prefix);
      });
    };
    if (mentions(exported) || mentions(all)) return problem(sanitizer.name, sanitizer.flag);
  }
  return problem("a sanitizer", "-fsanitize");
}

Finding ExamineDynamicProgram(const std::string& path) {
  const ElfSymbols exported(path.c_str(), ElfSymbols::kExported);
  const ElfSymbols all(path.c_str(), ElfSymbols::kAll);
  if (exported.Find("malloc") != nullptr || all.Find("malloc") != nullptr) {
    return Problem(kTopic, path + " has a malloc of its own, so its heap cannot be seen",
                   "link the allocator as a shared library");
  }
  if (exported.all().empty()) {
    return Note(kTopic, path + " has no symbols that can be read, so it was not examined");
  }
  return Ok(kTopic, path + " can be recorded");
}

// The number of the first line that mentions RTLD_DEEPBIND outside a comment, or 0.
int FirstLineWithDeepBind(std::istream&& source) {
  std::string line;
  for (int number = 1; std::getline(source, line); ++number) {
    if (absl::StrContains(line.substr(0, line.find('#')), "RTLD_DEEPBIND")) return number;
  }
  return 0;
}

// Where the program uses RTLD_DEEPBIND, in words; empty if it does not.
std::string WhatUsesDeepBind(const Interpreter& interpreter, const PythonArguments& arguments) {
  if (interpreter.uses_deepbind) return "the interpreter's start-up code";
  if (FirstLineWithDeepBind(std::istringstream(arguments.code)) != 0) return "the code of -c";
  for (const std::string& script : arguments.scripts) {
    if (std::error_code error; !std::filesystem::is_regular_file(script, error)) continue;
    const int line = FirstLineWithDeepBind(std::ifstream(script));
    if (line != 0) return absl::StrCat(script, ":", line);
  }
  return "";
}

}  // namespace

void CheckProgram(const std::string& path, Findings& findings) {
  const auto unrecordable = [&](const char* why, const char* remedy) {
    findings.push_back(
        Problem(kTopic, absl::StrCat(path, " is ", why, ", so it cannot be recorded"), remedy));
  };
  switch (InspectProgram(path.c_str())) {
    case ProgramKind::kMissing:
      return unrecordable("not found or not executable", "check its name, mode and any #! line");
    case ProgramKind::kStatic:
      return unrecordable("statically linked", "link it dynamically");
    case ProgramKind::kPrivileged:
      return unrecordable("setuid or setgid", "run truepeak as its owner, or record a plain copy");
    case ProgramKind::kForeign:
      return unrecordable("not built for x86-64", "use an x86-64 build");
    case ProgramKind::kSanitized:
      return findings.push_back(ExamineSanitizedProgram(path));
    case ProgramKind::kLoaderQuery:
    case ProgramKind::kRecordable:
      findings.push_back(ExamineDynamicProgram(path));
  }
}

void CheckPythonHooks(const Interpreter& interpreter, Findings& findings) {
  constexpr char kLoss[] = ": memory is recorded, but steps are not found";
  const std::string name = "Python " + interpreter.version;
  if (interpreter.too_old_for_hooks) {
    findings.push_back(
        Problem("steps", name + " is too old for the hooks" + kLoss, "use Python 3.8 or later"));
  } else if (!interpreter.flags.empty()) {
    const std::string flags = "-" + interpreter.flags;
    findings.push_back(Problem("steps", "python " + flags + " keeps the hooks out" + kLoss,
                               "remove " + flags + " from the command or the #! line"));
  } else {
    findings.push_back(Ok("steps", name + " takes the hooks that find steps"));
  }
}

void CheckDeepBind(const Interpreter& interpreter, const PythonArguments& arguments,
                   Findings& findings) {
  const std::string user = WhatUsesDeepBind(interpreter, arguments);
  if (user.empty()) return;
  findings.push_back(Problem("loading",
                             user + " uses RTLD_DEEPBIND: the pools of a framework that is "
                                    "loaded with it are not seen",
                             "drop that flag while you record"));
}

}  // namespace truepeak::doctor
