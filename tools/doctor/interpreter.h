#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace truepeak::doctor {

struct Package {
  std::string version;  // Empty if unknown.
  std::filesystem::path folder;
};

// What a Python interpreter says of itself. Asking imports none of the frameworks.
struct Interpreter {
  // The real interpreter, behind any wrapper script.
  std::string executable;
  std::string version;
  // Which of the options -I, -E and -S are in force, as letters.
  std::string flags;
  bool too_old_for_hooks = false;
  bool uses_deepbind = false;
  // The frameworks that are installed, by the name that imports them. A namespace package, such as
  // jax_plugins or nvidia, can have several folders.
  std::multimap<std::string, Package> packages;
};

absl::StatusOr<Interpreter> AskInterpreter(const std::string& program, const std::string& flags,
                                           std::chrono::seconds limit);

// The files that match PACKAGE/*/SUBFOLDER/PREFIX*, in each folder of a namespace package.
std::vector<std::filesystem::path> FilesInPackage(const Interpreter& interpreter,
                                                  const std::string& package,
                                                  const std::string& subfolder,
                                                  std::string_view prefix);

}  // namespace truepeak::doctor
