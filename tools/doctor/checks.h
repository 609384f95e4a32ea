#pragma once

#include <chrono>
#include <string>

#include "tools/doctor/command.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/interpreter.h"

// Each check appends what it finds. `limit` is how long a library or a program may take to answer.
namespace truepeak::doctor {

// recorder_check.cc
void CheckRecorder(std::chrono::seconds limit, Findings& findings);

// program_checks.cc
void CheckProgram(const std::string& path, Findings& findings);
void CheckPythonHooks(const Interpreter& interpreter, Findings& findings);
void CheckDeepBind(const Interpreter& interpreter, const PythonArguments& arguments,
                   Findings& findings);

// pool_checks.cc
void CheckFrameworks(const Interpreter& interpreter, Findings& findings);
void CheckLinkedPool(const std::string& program, Findings& findings);

// cuda_checks.cc. `interpreter` may be null.
void CheckCuda(const Interpreter* interpreter, std::chrono::seconds limit, Findings& findings);

// variable_checks.cc
void CheckVariables(Findings& findings);

}  // namespace truepeak::doctor
