#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "analysis/gate/lines.h"
#include "analysis/gate/sizes.h"
#include "analysis/model/rank_spread.h"
#include "analysis/model/report.h"
#include "analysis/model/statistics.h"

// What the gate knows of a run. A baseline is the same, for one run or several.
namespace truepeak::gate {

enum class Kind {
  kWarmup,    // the highest peak of a phase's first steps
  kPeak,      // the highest of its other steps, or of an interval outside steps
  kGrowth,    // what a phase keeps adding, in bytes a step
  kSawtooth,  // what it adds in a step between drops that give it back
  kWorkers,   // the highest of the processes that work for another
  kRun,       // the highest of any process at any time
};
inline constexpr std::array<std::string_view, 6> kKindNames = {"warmup",   "peak",    "growth",
                                                               "sawtooth", "workers", "run"};

constexpr bool HasPhase(Kind kind) { return kind != Kind::kWorkers && kind != Kind::kRun; }

struct Subject {
  Kind kind = Kind::kRun;
  // Empty unless the kind has one.
  std::string phase;
  // As options name it: "cuda.used" is the fullest device.
  std::string series;

  auto operator<=>(const Subject&) const = default;

  // Whether it is of steps, and not of the time or the processes that a run need not have.
  bool is_of_steps() const {
    return HasPhase(kind) && std::ranges::count(kOutsideNames, phase) == 0;
  }

  std::string kind_name() const { return std::string(kKindNames[static_cast<size_t>(kind)]); }

  // Whether it is in bytes a step.
  bool is_rate() const { return kind == Kind::kGrowth || kind == Kind::kSawtooth; }

  bool is_job_total() const { return series.starts_with(kJobPrefix); }

  // The phase, or else "workers" or "run".
  std::string part() const { return HasPhase(kind) ? phase : kind_name(); }
};

// Phases by name, then the time outside them, the workers and the run.
bool InReadingOrder(const Subject& one, const Subject& other);

// Where in a run a figure was found. Each part is there if it tells anything apart.
struct Origin {
  std::optional<uint32_t> rank;
  std::optional<uint32_t> pid;
  std::optional<uint32_t> device;
  std::string phase;
  std::optional<uint64_t> step;
  // For growth: `step` is then the last that was compared.
  std::optional<uint64_t> first_step;
  // For growth: whether most of it is in the process's workers.
  bool in_workers = false;
  // For a peak, by each of the run's `growing_phases`: how many steps had ended by the end of its
  // step or interval.
  std::map<std::string, uint64_t> steps_so_far;

  // For growth. Never 0.
  int64_t compared_steps() const {
    return static_cast<int64_t>(std::max<uint64_t>(step.value_or(0) - first_step.value_or(0), 1));
  }
};

// The worst of a run's processes. In a baseline, the worst of its runs.
struct Figure {
  Subject subject;
  int64_t bytes = 0;
  Accuracy accuracy = Accuracy::kExact;
  std::vector<Line> lines;
  // Of a job total: the most processes that ran at once, and what the total would have been if
  // those that did had all reached their peaks at the same moment.
  int64_t processes = 0;
  int64_t sum_of_peaks_bytes = 0;
  // Only in a run.
  Origin origin;
  std::optional<Spread> spread;
  // Of growth: the part that is in workers; and whether each of many steps added to it.
  int64_t workers_bytes = 0;
  bool is_relentless = false;
  // Only in a baseline: the highest of its runs less the lowest; and what was added by hand.
  int64_t noise_bytes = 0;
  std::optional<Tolerance> tolerance;
  std::string comment;
};

using SeriesNames = std::set<std::string>;

// The default series that training itself takes. Each phase's peaks are gated.
const SeriesNames& MainSeries();
// The default series for every other way in which a job's memory can rise. When those are taken
// depends on timing, so only the run's peak and each phase's growth are gated. RSS has only growth:
// its peak includes the pages of libraries, which depend on the machine's page cache.
const SeriesNames& SideSeries();
// Both of those.
SeriesNames DefaultSeries();

// What is measured. Two profiles can be compared only if they agree on the warm-up.
struct Plan {
  // One that has no figure was looked for, but was not there.
  SeriesNames series = DefaultSeries();
  // Those of them that have no peaks by phase.
  SeriesNames side_series = SideSeries();
  // Whether --series named them.
  bool series_were_chosen = false;
  uint64_t warmup_steps = 1;
};

struct Profile : Plan {
  // How many a baseline was made from, or 0 for a run itself.
  uint64_t runs = 0;
  // A job without ranks counts as one.
  uint64_t ranks = 1;
  // Only in a run.
  uint32_t lowest_rank = 0;
  // Which blocks have lines: "none", "large" or "all".
  std::string stacks = "large";
  // It then has no figure of any phase.
  bool asynchronous = false;
  // By phase, in the process that has most.
  std::map<std::string, uint64_t> steps;
  // How much code it compiled that a warm cache would have had: large Python modules, and runs of
  // a compiler.
  uint64_t compiled_modules = 0;
  uint64_t compilers = 0;
  // Only in a run: the few phases that add most, and so raise the peaks of a longer run.
  std::vector<std::string> growing_phases;
  // In reading order.
  std::vector<Figure> figures;
  std::string comment;

  // Null if there is none.
  const Figure* Find(const Subject& subject) const;

  // Whether it compiled much more than `other` did.
  bool IsColderThan(const Profile& other) const {
    return 2 * compiled_modules > 3 * other.compiled_modules || 2 * compilers > 3 * other.compilers;
  }

  bool Measured(const std::string& name) const;

  std::vector<std::string> Phases() const;

  // Its phases, then the time outside them, its workers and the run, as options name them.
  std::vector<std::string> Parts() const;
};

// An error, which lists the valid names, unless a run could have this series and more is worse.
absl::Status CheckSeriesName(const std::string& name);

// Whether they are the same, or `pattern` is the `cuda.X` form of `name`.
bool Covers(const std::string& pattern, const std::string& name);

}  // namespace truepeak::gate
