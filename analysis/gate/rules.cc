#include "analysis/gate/rules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/gate/allowances.h"
#include "analysis/model/narrow.h"
#include "analysis/model/status_macros.h"

namespace truepeak::gate {
namespace {

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// The text before the last `separator` ("" if there is no separator), and the text after it.
std::pair<std::string, std::string> SplitAtLast(const std::string& text, char separator) {
  const size_t at = text.rfind(separator);
  if (at == std::string::npos) return {"", Trimmed(text)};
  return {Trimmed(text.substr(0, at)), Trimmed(text.substr(at + 1))};
}

}  // namespace

absl::StatusOr<Limit> ParseLimit(const std::string& text, bool of_growth) {
  const auto [name, size] = SplitAtLast(text, '=');
  if (name.empty()) {
    return absl::InvalidArgumentError(
        "write [PHASE:]SERIES=SIZE, such as host.heap=2GiB or train:cuda.used=10GiB");
  }
  // A phase's name may have a colon too.
  const auto [phase, series] = SplitAtLast(name, ':');
  RETURN_IF_ERROR(CheckSeriesName(series));
  if (series.starts_with(kJobPrefix) && (of_growth || !phase.empty())) {
    return absl::InvalidArgumentError("a job total has only one figure: its peak in the whole run");
  }
  if (of_growth && std::ranges::count(kOutsideNames, phase) != 0) {
    return absl::InvalidArgumentError("growth is by the step, and " + phase + " has no steps");
  }
  ASSIGN_OR_RETURN(const int64_t bytes, ParseSize(size));
  return Limit{of_growth, phase, series, bytes, text};
}

absl::StatusOr<ToleranceRule> ParseToleranceRule(const std::string& text, bool of_growth) {
  const auto [series, amount] = SplitAtLast(text, '=');
  if (!series.empty()) RETURN_IF_ERROR(CheckSeriesName(series));
  ASSIGN_OR_RETURN(const Tolerance tolerance, ParseTolerance(amount));
  return ToleranceRule{of_growth, series, tolerance};
}

int64_t Rules::AllowanceFor(const Figure& figure, const Figure& now, const Profile& run) const {
  std::optional<Tolerance> of_all, of_series;
  for (const ToleranceRule& rule : tolerances) {
    if (rule.of_growth != (figure.subject.is_rate())) continue;
    if (rule.series.empty()) of_all = rule.tolerance;
    if (Covers(rule.series, figure.subject.series)) of_series = rule.tolerance;
  }
  const std::optional<Tolerance> set = figure.tolerance ? figure.tolerance
                                       : of_series      ? of_series
                                                        : of_all;
  const int64_t default_bytes = DefaultAllowance(figure, *baseline, now, run);
  if (!set) return default_bytes;
  // A tolerance without a series is meant for the main series, so it never tightens a side series.
  const bool is_its_own = figure.tolerance || of_series;
  return std::max(set->bytes + ShareOf(figure.bytes, set->percent),
                  !is_its_own && IsSideFigure(figure, *baseline) ? default_bytes : 0);
}

absl::Status CheckTolerances(const Rules& rules) {
  for (const ToleranceRule& rule : rules.tolerances) {
    const std::set<std::string>& gated = rules.baseline->series;
    const auto covered = [&](const std::string& series) { return Covers(rule.series, series); };
    if (rule.series.empty() || std::ranges::any_of(gated, covered)) continue;
    return absl::InvalidArgumentError(absl::StrCat("there is a tolerance for ", rule.series,
                                                   ", but the gated series are ",
                                                   absl::StrJoin(gated, ", ")));
  }
  return absl::OkStatus();
}

absl::Status CheckPhases(const Rules& rules, const Profile& run) {
  constexpr std::string_view kUsual[] = {"", "train", "validation", "test", "predict", "sanity"};
  const auto check = [&](const std::string& phase, bool of_growth) {
    if (run.steps.contains(phase) || std::ranges::count(kUsual, phase) != 0 ||
        (rules.baseline && rules.baseline->steps.contains(phase))) {
      return absl::OkStatus();
    }
    if (of_growth) return NoSuch("phase", phase, run.Phases());
    const bool is_a_part =
        std::ranges::count(kOutsideNames, phase) != 0 || phase == "workers" || phase == "run";
    return is_a_part ? absl::OkStatus() : NoSuch("phase", phase, run.Parts());
  };
  absl::Status status;
  for (const Limit& limit : rules.limits) status.Update(check(limit.phase, limit.of_growth));
  if (!rules.baseline) return status;
  for (const Figure& figure : rules.baseline->figures) {
    status.Update(check(figure.subject.phase, figure.subject.is_rate()));
  }
  return status;
}

}  // namespace truepeak::gate
