#pragma once

#include <map>
#include <string>
#include <vector>

// This process's variables, and handing them on to another program.
namespace truepeak {

using Variables = std::map<std::string, std::string>;

// Empty if it is not set.
std::string Variable(const std::string& name);

// As exec takes them. They live as long as `command`.
std::vector<char*> ArgvOf(const std::vector<std::string>& command);

// Replaces this process with the command, with these variables added. If it returns, errno says
// why.
void Execute(const std::vector<std::string>& command, const Variables& variables);

}  // namespace truepeak
