#include <algorithm>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "analysis/gate/baseline.h"
#include "analysis/read/run_files.h"
#include "proto/frame.h"
#include "tools/commands/commands.h"
#include "tools/io/output_files.h"
#include "tools/writers/formats.h"
#include "tools/writers/gate/junit.h"
#include "tools/writers/gate/scorecard.h"

namespace truepeak::gate {
namespace {

constexpr int kExitRegression = 1;
constexpr int kExitCannotJudge = 3;

template <typename Rule>
absl::Status ParseEach(const char* option, const std::vector<std::string>& texts, bool of_growth,
                       absl::StatusOr<Rule> (*parse)(const std::string&, bool),
                       std::vector<Rule>& rules) {
  for (const std::string& text : texts) {
    const absl::StatusOr<Rule> rule = parse(text, of_growth);
    if (!rule.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(option, " ", text, ": ", rule.status().message()));
    }
    rules.push_back(*rule);
  }
  return absl::OkStatus();
}

absl::StatusOr<Rules> RulesOf(const CheckOptions& options) {
  Rules rules;
  absl::Status status = ParseEach("--max", options.limits, false, ParseLimit, rules.limits);
  status.Update(ParseEach("--max-growth", options.growth_limits, true, ParseLimit, rules.limits));
  status.Update(
      ParseEach("--tolerance", options.tolerances, false, ParseToleranceRule, rules.tolerances));
  status.Update(ParseEach("--growth-tolerance", options.growth_tolerances, true, ParseToleranceRule,
                          rules.tolerances));
  if (!status.ok()) return status;
  if (options.baseline.empty()) {
    if (!rules.limits.empty()) return rules;
    return absl::InvalidArgumentError(
        "there is nothing to check against; give --baseline FILE, --max or --max-growth");
  }
  absl::StatusOr<Profile> baseline = ReadBaseline(options.baseline);
  if (!baseline.ok()) return baseline.status();
  rules.baseline = *std::move(baseline);
  status.Update(NarrowBaseline(*rules.baseline, options.series, options.warmup_steps));
  status.Update(CheckTolerances(rules));
  if (!status.ok()) return status;
  return rules;
}

Plan PlanFor(const Rules& rules, const CheckOptions& options) {
  Plan plan = rules.baseline ? Plan(*rules.baseline) : Plan{.series = {}, .side_series = {}};
  plan.warmup_steps = options.warmup_steps.value_or(plan.warmup_steps);
  for (const Limit& limit : rules.limits) {
    const bool is_new = plan.series.insert(limit.series).second;
    if (is_new || !limit.of_growth) plan.side_series.erase(limit.series);
  }
  return plan;
}

// The same for each spelling of a path, though its file may not exist yet.
std::filesystem::path PlaceOf(const std::filesystem::path& path) {
  if (IsStandardStream(path)) return path;
  std::error_code error;
  std::filesystem::path place = weakly_canonical(absolute(path, error), error);
  return error ? path : place;
}

absl::Status CheckReportPaths(const CheckOptions& options) {
  for (const std::filesystem::path& path : {options.junit, options.markdown}) {
    if (std::error_code ignored; std::filesystem::equivalent(path, options.baseline, ignored)) {
      return absl::InvalidArgumentError(path.string() + " is the baseline, and would be lost");
    }
  }
  if (!options.junit.empty() && PlaceOf(options.junit) == PlaceOf(options.markdown)) {
    return absl::InvalidArgumentError("--junit and --markdown name the same file");
  }
  return absl::OkStatus();
}

// One by one, since either may be a pipe.
absl::Status WriteReports(const CheckOptions& options, const Findings& findings,
                          const MeasuredRun& run) {
  std::ostringstream markdown;
  WriteMarkdown(ScorecardPage(findings, run), markdown);
  absl::Status status;
  for (const OutputFile& file : {OutputFile{options.junit, JUnitXml(findings)},
                                 OutputFile{options.markdown, markdown.str()}}) {
    if (!file.path.empty()) status.Update(WriteFiles({&file, 1}));
  }
  return status;
}

// As after a disk that was full from the start, or a folder that was removed under the job.
bool HoldsNoRecording(const std::filesystem::path& run) {
  std::error_code ignored;
  const auto traces = ListFiles(run, kTraceSuffix);
  const bool is_of_a_run =
      traces.ok() && (!traces->empty() || std::filesystem::exists(run / kRunIdFile, ignored) ||
                      std::filesystem::is_empty(run, ignored));
  return is_of_a_run && !OpenRuns({&run, 1}).ok();
}

absl::StatusOr<int> Check(const CheckOptions& options) {
  if (absl::Status status = CheckReportPaths(options); !status.ok()) return status;
  const absl::StatusOr<Rules> rules = RulesOf(options);
  if (!rules.ok()) return rules.status();
  const absl::StatusOr<MeasuredRun> run =
      MeasureRun(options.runs, PlanFor(*rules, options), options);
  if (!run.ok()) {
    if (std::ranges::none_of(options.runs, HoldsNoRecording)) return run.status();
    Refuse(run.status());
    return kExitCannotJudge;
  }
  PrintWarnings(run->warnings);
  // A job that stopped early may not have reached the phase.
  if (absl::Status status = CheckPhases(*rules, run->profile); !status.ok() && run->flaws.empty()) {
    return status;
  }
  const Findings findings = FindingsOf(*run, *rules);
  WriteText(Scorecard(findings, *run, options.runs), std::cout);
  const int output_code = FinishOutput(std::cout, "the result");
  if (absl::Status status = WriteReports(options, findings, *run); !status.ok()) return status;
  if (findings.outcome == Outcome::kPass) return output_code;
  return findings.outcome == Outcome::kFail ? kExitRegression : kExitCannotJudge;
}

}  // namespace
}  // namespace truepeak::gate

namespace truepeak {

int CheckCommand(const CheckOptions& options) {
  const absl::StatusOr<int> code = gate::Check(options);
  return code.ok() ? *code : Refuse(code.status());
}

}  // namespace truepeak
