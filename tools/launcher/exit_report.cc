#include "tools/launcher/exit_report.h"

#include "analysis/job/analyze.h"
#include "proto/frame.h"
#include "tools/io/atomic_file_set.h"
#include "tools/terminal/messages.h"
#include "tools/writers/formats.h"
#include "tools/writers/overview.h"

namespace truepeak {

absl::Status SaveSymbols(Symbols& symbols, const RunFiles& run,
                         const std::filesystem::path& folder) {
  const std::string contents = symbols.NewFileFor(run);
  if (contents.empty()) return absl::OkStatus();
  AtomicFileSet outputs(AtomicFileSet::kReplace);
  const absl::Status status =
      outputs.Add(folder / (run.traces.front().id() += kSymbolsSuffix), contents);
  return status.ok() ? outputs.Commit() : status;
}

void MakeExitReport(const std::filesystem::path& folder, const LaunchFilter& launch, bool quiet,
                    const ParallelRunner& runner) {
  absl::StatusOr<RunFiles> run =
      OpenRuns({&folder, 1}, &launch, runner, quiet ? Verify::kDefinitions : Verify::kAll);
  if (const auto traces = ListFiles(folder, kTraceSuffix); traces.ok() && traces->empty()) {
    run = absl::NotFoundError("nothing was recorded: the command left no trace in " +
                              folder.string());
  }
  if (!run.ok()) {
    if (!quiet) Refuse(run.status());
    return;
  }
  Symbols symbols(*run);
  absl::Status saved;
  runner.RunAsStage("saving symbols", [&] { saved = SaveSymbols(symbols, *run, folder); });
  if (quiet) return;
  Report report = Analyze(*run, runner, {.pack_after_steps = kFewSteps});
  if (!saved.ok()) {
    report.warnings.push_back({"symbols_unsaved", std::nullopt,
                               std::string(saved.message()) +
                                   ", so on another machine native frames will have no names"});
  }
  Document document;
  runner.RunAsStage("explaining", [&] { document = ExitReport(report, symbols, folder); });
  WriteText(document, std::cerr);
}

}  // namespace truepeak
