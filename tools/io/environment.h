#pragma once

#include <map>
#include <string>
#include <vector>

namespace truepeak {

using Variables = std::map<std::string, std::string>;

// The value of an environment variable; empty if it is not set.
std::string Variable(const std::string& name);

// The words of `command` as exec takes them. The pointers live as long as `command`.
std::vector<char*> ArgvOf(const std::vector<std::string>& command);

// Executes the command with `variables` added. It returns only on failure, with errno set.
void Execute(const std::vector<std::string>& command, const Variables& variables);

}  // namespace truepeak
