#include "analysis/read/run_files.h"
#include "tools/commands/commands.h"
#include "tools/writers/formats.h"

namespace truepeak {
namespace {

absl::StatusOr<int> DumpCommand(const std::filesystem::path& run) {
  ASSIGN_OR_RETURN(RunFiles files, OpenRuns({&run, 1}));
  for (const TraceFile& file : files.traces) WriteDump(file, files.warnings, std::cout);
  PrintWarnings(files.warnings);
  return FinishOutput(std::cout, "the dump");
}

}  // namespace

Subcommand AddDump(CLI::App& app) {
  const auto run = std::make_shared<std::filesystem::path>();
  CLI::App& command = *app.add_subcommand("dump", "Print a run's traces as protobuf JSON lines");
  command.add_option("RUN", *run, "A run folder or a trace")->required()->type_name("");
  command.footer(R"(
Each line is a DumpLine of trace.proto; events are in time order within each process.

Examples:
  truepeak dump truepeak-run | head
  truepeak dump truepeak-run | jq -c 'select(.event.step_begin)')");
  return {&command, [run] { return DumpCommand(*run); }};
}

}  // namespace truepeak
