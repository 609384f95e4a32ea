#include "analysis/gate/rules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/narrow.h"

namespace truepeak::gate {
namespace {

// The spread of a few runs is less than that of all that will follow.
constexpr int64_t kNoiseFactor = 2;
// From this many on, the noise is known well enough for the defaults to be halved.
constexpr uint64_t kRunsThatTeach = 3;

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// What is before the last `separator`, or "" if there is none; and what is after it.
std::pair<std::string, std::string> SplitAtLast(const std::string& text, char separator) {
  const size_t at = text.rfind(separator);
  if (at == std::string::npos) return {"", Trimmed(text)};
  return {Trimmed(text.substr(0, at)), Trimmed(text.substr(at + 1))};
}

int64_t ShareOf(int64_t bytes, double percent) {
  return static_cast<int64_t>(
      std::min(static_cast<double>(bytes) * percent / 100, static_cast<double>(kMaxSizeBytes)));
}

// Outside steps, a framework's threads free their buffers when they get to it, as after DDP's first
// broadcast. Such memory matters only as it nears the run's peak, which is held tightly.
int64_t AllowanceOutsideSteps(const Subject& subject, const Profile& baseline) {
  if (!HasPhase(subject.kind) || subject.is_of_steps()) return 0;
  const Figure* whole = baseline.Find({Kind::kRun, "", subject.series});
  return whole != nullptr ? ShareOf(whole->bytes, 5) : 0;
}

int64_t DefaultAllowance(const Figure& figure, uint64_t runs) {
  const bool exact = figure.accuracy == Accuracy::kExact;
  if (figure.subject.kind == Kind::kGrowth) {
    // Python takes its mappings a MiB at a time, and RSS follows the allocator's whims.
    const bool coarse =
        figure.accuracy == Accuracy::kSampled || figure.subject.series == "host.mapped";
    return std::max<int64_t>(ShareOf(figure.bytes, 10), coarse ? 1 << 20 : 64 << 10);
  }
  const double percent = (exact ? 2.0 : 10.0) / (runs >= kRunsThatTeach ? 2 : 1);
  return std::max<int64_t>(ShareOf(figure.bytes, percent), 1 << 20);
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
  if (absl::Status status = CheckSeriesName(series); !status.ok()) return status;
  if (series.starts_with(kJobPrefix) && (of_growth || !phase.empty())) {
    return absl::InvalidArgumentError("a job total has only one figure: its peak in the whole run");
  }
  if (of_growth && std::ranges::count(kOutsideNames, phase) != 0) {
    return absl::InvalidArgumentError("growth is by the step, and " + phase + " has no steps");
  }
  const absl::StatusOr<int64_t> bytes = ParseSize(size);
  if (!bytes.ok()) return bytes.status();
  return Limit{of_growth, phase, series, *bytes, text};
}

absl::StatusOr<ToleranceRule> ParseToleranceRule(const std::string& text, bool of_growth) {
  const auto [series, amount] = SplitAtLast(text, '=');
  if (absl::Status status = CheckSeriesName(series); !series.empty() && !status.ok()) return status;
  const absl::StatusOr<Tolerance> tolerance = ParseTolerance(amount);
  if (!tolerance.ok()) return tolerance.status();
  return ToleranceRule{of_growth, series, *tolerance};
}

int64_t Rules::AllowanceFor(const Figure& figure) const {
  std::optional<Tolerance> of_all, of_series;
  for (const ToleranceRule& rule : tolerances) {
    if (rule.of_growth != (figure.subject.kind == Kind::kGrowth)) continue;
    if (rule.series.empty()) of_all = rule.tolerance;
    if (Covers(rule.series, figure.subject.series)) of_series = rule.tolerance;
  }
  const std::optional<Tolerance> set = figure.tolerance ? figure.tolerance
                                       : of_series      ? of_series
                                                        : of_all;
  if (set) return set->bytes + ShareOf(figure.bytes, set->percent);
  return std::max({DefaultAllowance(figure, baseline->runs),
                   AllowanceOutsideSteps(figure.subject, *baseline),
                   kNoiseFactor * figure.noise_bytes});
}

bool IsNoisy(const Figure& figure, const Profile& baseline) {
  return figure.noise_bytes > std::max(DefaultAllowance(figure, /*runs=*/1),
                                       AllowanceOutsideSteps(figure.subject, baseline));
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
    status.Update(check(figure.subject.phase, figure.subject.kind == Kind::kGrowth));
  }
  return status;
}

}  // namespace truepeak::gate
