#include "tools/run/exit_report.h"

#include "analysis/analyze.h"
#include "proto/frame.h"
#include "tools/commands.h"
#include "tools/drafts.h"
#include "tools/formats/formats.h"
#include "tools/formats/overview.h"

namespace truepeak {
namespace {

absl::Status SaveSymbols(Symbols& symbols, const RunFiles& run,
                         const std::filesystem::path& folder) {
  const std::string contents = symbols.NewFileFor(run);
  if (contents.empty()) return absl::OkStatus();
  Drafts drafts(Drafts::kReplace);
  const absl::Status status =
      drafts.Add(folder / (run.traces.front().id() += kSymbolsSuffix), contents);
  return status.ok() ? drafts.Commit() : status;
}

}  // namespace

void MakeExitReport(const std::filesystem::path& folder, const LaunchFilter& launch, bool quiet,
                    const Crew& crew) {
  absl::StatusOr<RunFiles> run =
      OpenRuns({&folder, 1}, &launch, crew, quiet ? Verify::kDefinitions : Verify::kAll);
  if (const auto traces = ListFiles(folder, kTraceSuffix); traces.ok() && traces->empty()) {
    run = absl::NotFoundError("nothing was recorded: the command left no trace in " +
                              folder.string());
  }
  if (!run.ok()) {
    if (!quiet) Refuse(run.status());
    return;
  }
  Symbols symbols(*run);
  const absl::Status saved = SaveSymbols(symbols, *run, folder);
  if (quiet) return;
  Report report = Analyze(*run, crew);
  if (!saved.ok()) {
    report.warnings.push_back({"symbols_unsaved", std::nullopt,
                               std::string(saved.message()) +
                                   ", so on another machine native frames will have no names"});
  }
  WriteText(Summary(report, SummarizeCause(report, symbols), folder), std::cerr);
}

}  // namespace truepeak
