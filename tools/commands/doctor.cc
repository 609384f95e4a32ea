#include "absl/strings/str_cat.h"
#include "base/program_kind.h"
#include "tools/commands/commands.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/screen.h"

namespace truepeak {
namespace doctor {
namespace {

struct DoctorOptions {
  std::vector<std::string> command;
  int timeout_seconds = 30;
};

// For a CMD that is Python. The program to examine is the real interpreter behind any wrapper.
std::optional<Interpreter> ExaminePython(const Command& command, std::chrono::seconds limit,
                                         Findings& findings) {
  const auto interpreter = AskInterpreter(command.program, command.python->flags, limit);
  const bool named = interpreter.ok() && !interpreter->executable.empty();
  CheckProgram(named ? interpreter->executable : command.program, findings);
  if (interpreter.ok()) {
    CheckPythonHooks(*interpreter, findings);
    CheckDeepBind(*interpreter, *command.python, findings);
    CheckFrameworks(*interpreter, findings);
    return *interpreter;
  }
  if (InspectProgram(command.program.c_str()) != ProgramKind::kMissing) {
    findings.push_back(
        Problem("Python", absl::StrCat(command.program, " ", interpreter.status().message()),
                "check that it starts by itself; if it is only slow, raise --timeout"));
  }
  return std::nullopt;
}

// For any other CMD: a shell script or a launcher most likely starts the python3 on PATH.
std::optional<Interpreter> ExamineDefaultPython(std::chrono::seconds limit, Findings& findings) {
  const auto interpreter = AskInterpreter("python3", "", limit);
  if (!interpreter.ok()) {
    findings.push_back(Note("Python", "no working python3 is on PATH"));
    return std::nullopt;
  }
  findings.push_back(Note("Python", absl::StrCat("taking python3 on PATH, ", interpreter->version,
                                                 "; for another: truepeak doctor -- PYTHON")));
  CheckFrameworks(*interpreter, findings);
  return *interpreter;
}

Findings Examine(const DoctorOptions& options) {
  const std::chrono::seconds limit(options.timeout_seconds);
  Findings findings;
  CheckRecorder(limit, findings);

  const Command command = options.command.empty() ? Command() : AdoptCommand(options.command);
  if (!options.command.empty() && !command.python) {
    CheckProgram(command.program, findings);
    CheckLinkedPool(command.program, findings);
  }
  const std::optional<Interpreter> interpreter = command.python
                                                     ? ExaminePython(command, limit, findings)
                                                     : ExamineDefaultPython(limit, findings);
  CheckCuda(interpreter ? &*interpreter : nullptr, limit, findings);
  CheckVariables(findings);
  findings.push_back(Note("not checked",
                          "child processes, variables that the program sets, and RTLD_DEEPBIND or "
                          "dlmopen in compiled code and imported modules"));
  return findings;
}

int RunDoctor(const DoctorOptions& options) {
  WriteScreen(Examine(options), std::cout);
  return FinishOutput(std::cout, "the findings");
}

}  // namespace
}  // namespace doctor

Subcommand AddDoctor(CLI::App& app) {
  const auto options = std::make_shared<doctor::DoctorOptions>();
  CLI::App& command = *app.add_subcommand(
      "doctor", "Say what can and cannot be seen here, and what to do about it");
  command
      .add_option("--timeout", options->timeout_seconds,
                  "How long the driver or Python may take to answer")
      ->check(CLI::Range(1, 3600).description(""))
      ->transform(AsDecimal)
      ->capture_default_str()
      ->type_name("SECONDS");
  command.prefix_command()->footer(R"(
A command may follow the options:  truepeak doctor [OPTIONS] -- CMD...
It is examined, not run. Its Python, or else python3, is asked where the frameworks are.

Examples:
  truepeak doctor
  truepeak doctor -- .venv/bin/python train.py
  CUDA_VISIBLE_DEVICES=2,3 truepeak doctor -- torchrun --nproc_per_node=2 train.py)");
  return {&command, [options] { return doctor::RunDoctor(*options); }, &options->command};
}

}  // namespace truepeak
