#include "analysis/gate/baseline.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/gate/allowances.h"
#include "analysis/gate/measure.h"
#include "tools/commands/commands.h"
#include "tools/io/output_files.h"
#include "tools/writers/gate/measured_run.h"
#include "tools/writers/gate/phrases.h"

namespace truepeak::gate {
namespace {

namespace fs = std::filesystem;

// The baseline that is being replaced, if any. No other file may be.
absl::StatusOr<std::optional<Profile>> ReadEarlier(const fs::path& path) {
  if (IsStandardStream(path)) return std::nullopt;
  if (absl::Status status = CheckNotOfARun(path); !status.ok()) return status;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::is_empty(path, ignored)) return std::nullopt;
  absl::StatusOr<Profile> earlier = ReadBaseline(path);
  if (earlier.ok()) return *std::move(earlier);
  return absl::InvalidArgumentError(absl::StrCat(
      earlier.status().message(), "\nit was not replaced; correct it, or remove it first"));
}

// A file that has the default series gets all of them again, even those that it has no figure of.
Plan PlanToRenew(const Profile& earlier) {
  Plan plan = earlier;
  if (!plan.series_were_chosen && std::ranges::includes(plan.series, MainSeries())) {
    for (const std::string& name : SideSeries()) {
      if (plan.series.insert(name).second) plan.side_series.insert(name);
    }
  }
  return plan;
}

absl::StatusOr<Profile> MeasureSoundRun(const fs::path& path, const Plan& plan,
                                        const GateOptions& options) {
  absl::StatusOr<MeasuredRun> run = MeasureRun({&path, 1}, plan, options);
  if (!run.ok()) return run.status();
  PrintWarnings(run->warnings);
  if (run->flaws.empty() && run->profile.figures.empty()) {
    run->flaws.push_back("it has none of " + absl::StrJoin(plan.series, ", "));
  }
  if (run->flaws.empty()) return std::move(run->profile);
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " cannot be a baseline: ", absl::StrJoin(run->flaws, "; ")));
}

absl::StatusOr<Profile> Learn(const BaselineOptions& options, const Plan& plan) {
  const std::vector<fs::path>& paths = options.runs;
  std::vector<Profile> runs;
  for (const fs::path& path : paths) {
    for (const fs::path& earlier : std::span(paths).first(runs.size())) {
      if (std::error_code ignored; !fs::equivalent(earlier, path, ignored)) continue;
      return absl::InvalidArgumentError(path.string() +
                                        " is given twice, which would hide the noise");
    }
    absl::StatusOr<Profile> run = MeasureSoundRun(path, plan, options);
    if (!run.ok()) return run.status();
    runs.push_back(*std::move(run));
    if (const absl::Status alike = CheckAlike(runs.front(), runs.back()); !alike.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(paths.front().string(), " and ", path.string(),
                       " are not runs of the same job: ", alike.message()));
    }
  }
  return MakeBaseline(runs);
}

// What the baseline will not catch.
std::vector<Warning> Weaknesses(const Profile& baseline) {
  std::vector<Warning> warnings;
  const auto warn = [&](const auto&... parts) {
    warnings.push_back({"", std::nullopt, absl::StrCat(parts...)});
  };
  if (baseline.steps.empty()) warn("the job has no steps, so only its whole peak is gated");
  const uint64_t needed = StepsForGrowth(baseline.warmup_steps);
  const auto is_short = [&](const auto& phase) { return phase.second < needed; };
  if (!baseline.steps.empty() && std::ranges::all_of(baseline.steps, is_short)) {
    warn("growth is not gated, since no phase has ", needed, " steps");
  }
  for (const Figure& figure : baseline.figures) {
    if (figure.tolerance || !IsNoisy(figure, baseline)) continue;
    const Subject& subject = figure.subject;
    warn(subject.part(), " ", subject.series, " ", KindCell(subject), " varies from ",
         ShortSize(figure.bytes - figure.noise_bytes), " to ", ShortSize(figure.bytes),
         " between these runs, so its gate is loose");
  }
  return warnings;
}

absl::Status WriteBaseline(const BaselineOptions& options) {
  const absl::StatusOr<std::optional<Profile>> earlier = ReadEarlier(options.output);
  if (!earlier.ok()) return earlier.status();
  Plan plan = *earlier ? PlanToRenew(**earlier) : Plan();
  if (absl::Status status = Amend(plan, options.series, options.warmup_steps); !status.ok()) {
    return status;
  }
  if (plan.series_were_chosen) plan.side_series.clear();
  absl::StatusOr<Profile> baseline = Learn(options, plan);
  if (!baseline.ok()) return baseline.status();
  for (const std::string& series : options.series) {
    if (baseline->Measured(series)) continue;
    return absl::InvalidArgumentError(series + " was not measured in " +
                                      options.runs.front().string());
  }
  if (*earlier) KeepEdits(**earlier, *baseline);
  const OutputFile file{options.output, BaselineText(*baseline)};
  if (absl::Status status = WriteFiles({&file, 1}); !status.ok()) return status;

  PrintWarnings(Weaknesses(*baseline));
  std::erase_if(plan.series, [&](const std::string& name) {
    const Figure* peak = baseline->Find({Kind::kRun, "", name});
    return peak == nullptr ||
           (plan.side_series.contains(name) && (peak->bytes == 0 || peak->subject.is_job_total()));
  });
  std::cerr << Printable(absl::StrCat("truepeak: wrote ", options.output.string(), ": ",
                                      Count(baseline->figures.size(), "figure"), " of ",
                                      absl::StrJoin(plan.series, ", "), ", from ",
                                      Count(baseline->runs, "run")))
            << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace truepeak::gate

namespace truepeak {

int BaselineCommand(const BaselineOptions& options) {
  const absl::Status status = gate::WriteBaseline(options);
  return status.ok() ? 0 : Refuse(status);
}

}  // namespace truepeak
