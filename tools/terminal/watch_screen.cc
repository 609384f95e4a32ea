#include "tools/terminal/watch_screen.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/model/statistics.h"
#include "base/clock.h"

namespace truepeak {
namespace {

constexpr size_t kLongestName = 28;

auto IdentityOf(const ProcessView& process) {
  return std::tuple(process.host, process.rank, process.name);
}

// Null if it has no figures.
const Reading* HeadlineOf(const ProcessView& process) {
  ProcessReport report;
  for (const Reading& reading : process.readings) {
    if (reading.scope.empty() && reading.peak) report.peaks[reading.series].bytes = *reading.peak;
  }
  const std::vector<Series> headline = HeadlineSeries(report);
  return headline.empty() ? nullptr : process.Whole(headline.front());
}

// Small helpers are left out, unless there is nothing else.
std::vector<const ProcessView*> ListedProcesses(const JobView& job) {
  std::vector<const ProcessView*> all;
  std::vector<const ProcessView*> listed;
  for (const ProcessView& process : job.processes) {
    all.push_back(&process);
    if (process.Matters() || process.state < ProcessView::kRunning) listed.push_back(&process);
  }
  return listed.empty() ? all : listed;
}

// The step that it is in, or else why it is in none.
std::string ActivityOf(const ProcessView& process) {
  constexpr uint64_t kNotableLagSeconds = 3;
  if (process.state == ProcessView::kEnded) return EndLabel(process.end);
  if (process.state == ProcessView::kOutOfReach) return "out of reach";
  std::string activity = process.state == ProcessView::kCatchingUp ? "catching up" : "running";
  if (const std::optional<StepFacts>& step = process.open_step) {
    activity = absl::StrCat(Shorten(step->phase, kLongestName), " step ", step->index);
  } else if (!process.steps.empty()) {
    const StepFacts& last = process.steps.back();
    activity = absl::StrCat("after ", Shorten(last.phase, kLongestName), " step ", last.index);
  }
  const uint64_t lag_seconds = (ClockNs() - process.as_of_ns) / 1'000'000'000;
  if (process.as_of_ns == 0 || lag_seconds < kNotableLagSeconds) return activity;
  return absl::StrCat(activity, ", ", lag_seconds, " s behind");
}

std::string CountsOf(const JobView& job, size_t listed_count) {
  const size_t ended = std::ranges::count(job.processes, ProcessView::kEnded, &ProcessView::state);
  const size_t running = job.processes.size() - ended;
  std::vector<std::string> counts;
  if (running > 0) counts.push_back(absl::StrCat(running, " running"));
  if (ended > 0) counts.push_back(absl::StrCat(ended, " ended"));
  if (listed_count < job.processes.size()) {
    counts.push_back(absl::StrCat(job.processes.size() - listed_count, " too small to list"));
  }
  if (job.foreign_count > 0) counts.push_back(absl::StrCat(job.foreign_count, " on other hosts"));
  return counts.empty() ? "waiting for the job to start" : absl::StrJoin(counts, ", ");
}

StyledLines WarningsOf(const JobView& job, size_t columns) {
  std::vector<Warning> warnings = job.warnings;
  for (const ProcessView& process : job.processes) {
    warnings.insert(warnings.end(), process.warnings.begin(), process.warnings.end());
  }
  std::ranges::stable_partition(warnings, &Warning::events_lost);
  StyledLines lines;
  for (const std::string& text : WarningLines(warnings)) {
    std::ranges::move(Wrap({text, StyledLine::kAlarm}, columns), std::back_inserter(lines));
  }
  return lines;
}

// The series that answer "does it fit" come first, and those that are there to compare come last.
int PlaceInTable(const Reading& reading) {
  const Series series = reading.series;
  if (IsSampled(series) || IsOnDevice(series, kDriver) || IsOnDevice(series, kAllocated)) return 3;
  if (IsOnDevice(series)) return 0;
  return series == kHostHeap || series == kHostTensors ? 1 : 2;
}

// The parts of a frame.
struct Drawing {
  std::string Size(std::optional<int64_t> bytes) const {
    return bytes ? FormatSize(*bytes, unit) : "-";
  }

  // Now, the recent peak and the peak, as shares of `scale_bytes`.
  std::string Bar(const Reading& reading, int64_t scale_bytes) const {
    constexpr int kCells = 16;
    const auto reaches = [&](std::optional<int64_t> bytes, int cell) {
      return static_cast<double>(bytes.value_or(0)) * kCells >
             static_cast<double>(scale_bytes) * (cell + 0.5);
    };
    std::string bar;
    for (int cell = 0; cell < kCells; ++cell) {
      if (reaches(reading.current, cell)) {
        bar += canvas.has_unicode ? "█" : "#";
      } else if (reaches(reading.recent_peak, cell)) {
        bar += canvas.has_unicode ? "▒" : "=";
      } else if (reaches(reading.peak, cell)) {
        bar += canvas.has_unicode ? "░" : "-";
      }
    }
    return bar;
  }

  // The peaks of the latest steps, from 0 to the highest of them.
  std::string Sparkline(std::span<const FinishedStep> steps, Series series) const {
    static constexpr const char* kBlocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static constexpr const char* kMarks[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    int64_t highest = 1;
    for (const FinishedStep& step : steps) highest = std::max(highest, step.PeakOf(series));
    std::string line;
    for (const FinishedStep& step : steps) {
      const double share = static_cast<double>(step.PeakOf(series)) / static_cast<double>(highest);
      line += (canvas.has_unicode ? kBlocks : kMarks)[std::lround(share * 7)];
    }
    return line;
  }

  static std::span<const FinishedStep> LatestSteps(const ProcessView& process, size_t count) {
    return std::span(process.steps).last(std::min(count, process.steps.size()));
  }

  // A row for each process, scrolled so that the chosen one is among the `rows`.
  StyledLines Overview(const std::vector<const ProcessView*>& listed, size_t chosen,
                       size_t rows) const {
    const bool has_hosts = listed.front()->host != listed.back()->host;
    Table table{"llrllrrrrl",
                {{"  process", "host", "rank", "state", "series", "now", recent_header, "peak",
                  "pool free", "steps"}}};
    const size_t count = listed.size() < rows ? listed.size() : std::max<size_t>(rows, 3) - 2;
    const size_t first = std::min(chosen - std::min(chosen, count / 2), listed.size() - count);
    for (size_t i = first; i < first + count; ++i) {
      const ProcessView& process = *listed[i];
      std::vector<std::string>& row = table.rows.emplace_back();
      row = {(i == chosen ? "> " : "  ") + Shorten(process.name, kLongestName),
             has_hosts ? process.host : "", process.rank ? absl::StrCat(*process.rank) : "",
             ActivityOf(process)};
      const Reading* headline = HeadlineOf(process);
      if (headline == nullptr) continue;
      const Series series = headline->series;
      const auto free = IsOnDevice(series) ? process.PoolFree(OrdinalOf(series)) : std::nullopt;
      row.insert(row.end(),
                 {SeriesLabel(series, headline->accuracy), Size(headline->current),
                  Size(headline->recent_peak), Size(headline->peak),
                  free ? Size(free->current) : "", Sparkline(LatestSteps(process, 12), series)});
    }
    StyledLines lines = LayOutTable(std::move(table), {9, 8, 6, 3}, canvas.columns);
    lines[1 + chosen - first].style = StyledLine::kBold;
    if (count < listed.size()) {
      lines.push_back(
          {absl::StrCat("  ... and ", listed.size() - count, " more"), StyledLine::kFaint});
    }
    return lines;
  }

  StyledLines Heading(const ProcessView& process) const {
    std::string title = absl::StrCat(process.name, " (pid ", process.pid);
    if (process.rank) absl::StrAppend(&title, ", rank ", *process.rank);
    StyledLines lines = {{absl::StrCat(title, "): ", ActivityOf(process)), StyledLine::kBold}};
    if (process.failure_count > 0) {
      lines.push_back({Count(process.failure_count, "request") + " failed for lack of memory",
                       StyledLine::kAlarm});
    }
    const Reading* headline = HeadlineOf(process);
    if (headline == nullptr || process.steps.empty()) return lines;
    const Series series = headline->series;
    const std::string label = SeriesName(series) + " by step  ";
    const auto steps =
        LatestSteps(process, std::max(canvas.columns, label.size() + 1) - label.size());
    const auto peak_of = [&](const FinishedStep& step) { return step.PeakOf(series); };
    const auto describe = [&](const FinishedStep& step) {
      return absl::StrCat(Size(peak_of(step)), " (", Shorten(step.phase, kLongestName), " ",
                          step.index, ")");
    };
    const FinishedStep& highest = *std::ranges::max_element(steps, {}, peak_of);
    lines.push_back({label + Sparkline(steps, series)});
    lines.push_back(
        {absl::StrCat("  last ", describe(steps.back()), ", highest ", describe(highest))});
    AddGrowth(process, lines);
    return lines;
  }

  void AddGrowth(const ProcessView& process, StyledLines& lines) const {
    for (const auto& [name, phase] : process.growth.Measure(process.state == ProcessView::kEnded)) {
      for (const Series series : phase.GrowingSeries()) {
        const Growth& growth = phase.own.at(series);
        lines.push_back(
            {absl::StrCat("  ", SeriesName(series), " grows by ", Size(growth.bytes_per_step),
                          " a step in ", Shorten(name, kLongestName),
                          growth.sawtooth ? ", in a sawtooth" : ""),
             StyledLine::kAlarm});
      }
    }
  }

  StyledLines Figures(const ProcessView& process) const {
    std::vector<const Reading*> readings;
    // Host and device memory each have a scale.
    int64_t scale_bytes[2] = {};
    for (const Reading& reading : process.readings) {
      const Series series = reading.series;
      if (reading.peak.value_or(0) == 0 && series != kHostHeap) continue;
      if (!reading.peak || (!reading.scope.empty() && IsOnDevice(series, kAllocated))) continue;
      readings.push_back(&reading);
      int64_t& scale = scale_bytes[IsOnDevice(series) ? 1 : 0];
      if (PlaceInTable(reading) <= 1) scale = std::max(scale, *reading.peak);
    }
    if (readings.empty()) return {};
    std::ranges::stable_sort(readings, {}, [](const Reading* it) { return PlaceInTable(*it); });

    Table table{"lrrrl", {{"series, scope", "now", recent_header, "peak", ""}}};
    for (const Reading* reading : readings) {
      const Series series = reading->series;
      table.rows.push_back({reading->scope.empty() ? SeriesLabel(series, reading->accuracy)
                                                   : "  " + Shorten(reading->scope, kLongestName),
                            Size(reading->current), Size(reading->recent_peak), Size(reading->peak),
                            PlaceInTable(*reading) <= 1
                                ? Bar(*reading, scale_bytes[IsOnDevice(series) ? 1 : 0])
                                : ""});
      if (!IsOnDevice(series, kReserved)) continue;
      if (const std::optional<Reading> free = process.PoolFree(OrdinalOf(series))) {
        table.rows.push_back(
            {SeriesLabel("  free in the pool", free->accuracy), Size(free->current)});
      }
    }
    return LayOutTable(std::move(table), {4, 2}, canvas.columns);
  }

  const Canvas& canvas;
  Unit unit;
  std::string recent_header;
};

void AppendBlock(StyledLines& frame, const StyledLines& block) {
  if (block.empty()) return;
  frame.emplace_back();
  frame.insert(frame.end(), block.begin(), block.end());
}

}  // namespace

std::vector<std::string> Screen::Frame(const JobView& job, const Canvas& canvas,
                                       const std::string& hint) const {
  const std::vector<const ProcessView*> listed = ListedProcesses(job);
  std::string title = absl::StrCat(run_, ": ", CountsOf(job, listed.size()));
  if (title.size() > canvas.columns) title.erase(0, run_.size() + 2);
  if (!hint.empty() && title.size() + hint.size() + 3 <= canvas.columns) title += "   " + hint;
  StyledLines frame = {{title, StyledLine::kBold}};
  // They come before the figures, so that no screen is too small for them.
  StyledLines warnings = WarningsOf(job, canvas.columns);
  Abridge(warnings, std::max<size_t>(canvas.rows / 4, 1));
  frame.insert(frame.end(), warnings.begin(), warnings.end());
  if (listed.empty()) return Paint(frame, canvas);

  const Drawing drawing{canvas, unit_, "last " + window_};
  const size_t chosen = ChosenOf(listed);
  const auto rows_left = [&] { return canvas.rows - std::min(canvas.rows, frame.size() + 1); };
  if (listed.size() > 1) AppendBlock(frame, drawing.Overview(listed, chosen, rows_left() / 2));
  StyledLines details = drawing.Heading(*listed[chosen]);
  AppendBlock(details, drawing.Figures(*listed[chosen]));
  Abridge(details, rows_left());
  AppendBlock(frame, details);
  return Paint(frame, canvas);
}

void Screen::MoveChoice(const JobView& job, int places) {
  const std::vector<const ProcessView*> listed = ListedProcesses(job);
  if (listed.empty()) return;
  const int last = static_cast<int>(listed.size()) - 1;
  chosen_ = IdentityOf(*listed[std::clamp(static_cast<int>(ChosenOf(listed)) + places, 0, last)]);
}

size_t Screen::ChosenOf(const std::vector<const ProcessView*>& listed) const {
  const bool any_runs = std::ranges::any_of(
      listed, [](const ProcessView* process) { return process->state != ProcessView::kEnded; });
  const auto claim = [&](const ProcessView* process) {
    const Reading* headline = HeadlineOf(*process);
    return std::tuple(IdentityOf(*process) == chosen_,
                      any_runs && process->state != ProcessView::kEnded,
                      headline != nullptr && IsOnDevice(headline->series),
                      headline != nullptr ? *headline->peak : 0);
  };
  return std::ranges::max_element(listed, {}, claim) - listed.begin();
}

}  // namespace truepeak
