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

std::optional<Reading> HeadlineOf(const FollowedProcess& process) {
  const std::vector<Series> headline = HeadlineSeries(process.report);
  if (headline.empty()) return std::nullopt;
  const std::vector<Reading> readings = process.Readings();
  return *std::ranges::find(readings, headline.front(), &Reading::series);
}

// As in a report, small helpers are left out.
std::vector<FollowedProcess> ListedProcesses(const JobSnapshot& job) {
  std::vector<FollowedProcess> listed;
  for (const FollowedProcess& process : job.Processes()) {
    if (process.report.role != ProcessRole::kHelper) listed.push_back(process);
  }
  return listed;
}

// The step that the process is in, or else why it is in none.
std::string ActivityOf(const FollowedProcess& process) {
  constexpr uint64_t kNotableLagSeconds = 3;
  const auto& [report, status] = process;
  if (status.state == ProcessStatus::kEnded) return EndLabel(report.end);
  if (status.state == ProcessStatus::kOutOfReach) return "out of reach";
  std::string activity = status.state == ProcessStatus::kCatchingUp ? "catching up" : "running";
  if (!report.steps.empty()) {
    const Step& last = report.steps.back();
    activity = absl::StrCat(report.ends_inside_a_step() ? "" : "after ",
                            Shorten(last.phase, kLongestName), " step ", last.index);
  }
  const uint64_t lag_seconds = (ClockNs() - status.as_of_ns) / 1'000'000'000;
  if (status.as_of_ns == 0 || lag_seconds < kNotableLagSeconds) return activity;
  return absl::StrCat(activity, ", ", lag_seconds, " s behind");
}

std::string CountsOf(const JobSnapshot& job, size_t listed_count) {
  const size_t count = job.statuses.size() + job.forgotten_count;
  const size_t ended = job.forgotten_count + std::ranges::count(job.statuses, ProcessStatus::kEnded,
                                                                &ProcessStatus::state);
  std::vector<std::string> counts;
  if (count > ended) counts.push_back(absl::StrCat(count - ended, " running"));
  if (ended > 0) counts.push_back(absl::StrCat(ended, " ended"));
  if (listed_count < count)
    counts.push_back(absl::StrCat(count - listed_count, " too small to list"));
  if (job.foreign_count > 0) counts.push_back(absl::StrCat(job.foreign_count, " on other hosts"));
  return counts.empty() ? "waiting for the job to start" : absl::StrJoin(counts, ", ");
}

StyledLines WarningsOf(const JobSnapshot& job, size_t columns) {
  std::vector<Warning> warnings = job.report.warnings;
  std::ranges::stable_partition(warnings, &Warning::events_lost);
  StyledLines lines;
  for (const std::string& text : WarningLines(warnings)) {
    std::ranges::move(Wrap({text, StyledLine::kAlarm}, columns), std::back_inserter(lines));
  }
  return lines;
}

// A sort key: device memory first, then the heap and tensors, other host series, and then the rest.
int PlaceInTable(const Reading& reading) {
  const Series series = reading.series;
  if (IsSampled(series) || IsOnDevice(series, kDriver) || IsOnDevice(series, kAllocated)) return 3;
  if (IsOnDevice(series)) return 0;
  return series == kHostHeap || series == kHostTensors ? 1 : 2;
}

// Draws the parts of a frame.
struct Drawing {
  std::string Size(std::optional<int64_t> bytes) const {
    return bytes ? FormatSize(*bytes, unit) : "-";
  }

  // A bar of the current level, the recent peak and the peak. A full bar is `scale_bytes`.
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
  std::string Sparkline(std::span<const Step> steps, Series series) const {
    static constexpr const char* kBlocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static constexpr const char* kMarks[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    int64_t highest = 1;
    for (const Step& step : steps) highest = std::max(highest, step.Of(series).peak);
    std::string line;
    for (const Step& step : steps) {
      const double share = static_cast<double>(step.Of(series).peak) / static_cast<double>(highest);
      line += (canvas.has_unicode ? kBlocks : kMarks)[std::lround(share * 7)];
    }
    return line;
  }

  static std::span<const Step> LatestSteps(const FollowedProcess& process, size_t count) {
    return process.EndedSteps().last(std::min(count, process.EndedSteps().size()));
  }

  // A row for each process, scrolled so that the chosen one is among the `rows`.
  StyledLines Overview(const std::vector<FollowedProcess>& listed, size_t chosen,
                       size_t rows) const {
    const bool has_hosts = listed.front().report.info.host() != listed.back().report.info.host();
    Table table{"llrllrrrrl",
                {{"  process", "host", "rank", "state", "series", "now", recent_header, "peak",
                  "pool free", "steps"}}};
    const size_t count = listed.size() < rows ? listed.size() : std::max<size_t>(rows, 3) - 2;
    const size_t first = std::min(chosen - std::min(chosen, count / 2), listed.size() - count);
    for (size_t i = first; i < first + count; ++i) {
      const FollowedProcess& process = listed[i];
      std::vector<std::string>& row = table.rows.emplace_back();
      row = {(i == chosen ? "> " : "  ") + Shorten(process.status.name, kLongestName) +
                 (process.status.has_its_name
                      ? ""
                      : absl::StrCat(" (pid ", process.report.info.pid(), ")")),
             has_hosts ? process.report.info.host() : "",
             process.report.rank ? absl::StrCat(*process.report.rank) : "", ActivityOf(process)};
      const std::optional<Reading> headline = HeadlineOf(process);
      if (!headline) continue;
      const Series series = headline->series;
      const auto free = IsOnDevice(series) ? process.PoolFree(OrdinalOf(series)) : std::nullopt;
      row.insert(row.end(),
                 {SeriesLabel(series, headline->accuracy), Size(headline->current),
                  Size(headline->recent_peak), Size(headline->peak), free ? Size(free->bytes) : "",
                  Sparkline(LatestSteps(process, 12), series)});
    }
    StyledLines lines = LayOutTable(std::move(table), {9, 8, 6, 3}, canvas.columns);
    lines[1 + chosen - first].style = StyledLine::kBold;
    if (count < listed.size()) {
      lines.push_back(
          {absl::StrCat("  ... and ", listed.size() - count, " more"), StyledLine::kFaint});
    }
    return lines;
  }

  StyledLines Heading(const FollowedProcess& process) const {
    std::string title = absl::StrCat(process.status.name, " (pid ", process.report.info.pid());
    if (process.report.rank) absl::StrAppend(&title, ", rank ", *process.report.rank);
    StyledLines lines = {{absl::StrCat(title, "): ", ActivityOf(process)), StyledLine::kBold}};
    const size_t failed_count = std::ranges::count(
        process.report.failures, FailedAllocation::kFailed, &FailedAllocation::outcome);
    if (failed_count > 0) {
      lines.push_back(
          {Count(failed_count, "request") + " failed for lack of memory", StyledLine::kAlarm});
    }
    const std::optional<Reading> headline = HeadlineOf(process);
    if (!headline || process.EndedSteps().empty()) return lines;
    const Series series = headline->series;
    const std::string label = SeriesName(series) + " by step  ";
    const auto steps =
        LatestSteps(process, std::max(canvas.columns, label.size() + 1) - label.size());
    const auto peak_of = [&](const Step& step) { return step.Of(series).peak; };
    const auto describe = [&](const Step& step) {
      return absl::StrCat(Size(peak_of(step)), " (", Shorten(step.phase, kLongestName), " ",
                          step.index, ")");
    };
    const Step& highest = *std::ranges::max_element(steps, {}, peak_of);
    lines.push_back({label + Sparkline(steps, series)});
    lines.push_back(
        {absl::StrCat("  last ", describe(steps.back()), ", highest ", describe(highest))});
    AddGrowth(process, lines);
    return lines;
  }

  void AddGrowth(const FollowedProcess& process, StyledLines& lines) const {
    for (const auto& [name, phase] : process.report.growth) {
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

  StyledLines Figures(const FollowedProcess& process) const {
    const std::vector<Reading> all = process.Readings();
    std::vector<const Reading*> readings;
    // The size of a full bar: [0] for host series, and [1] for device series.
    int64_t scale_bytes[2] = {};
    for (const Reading& reading : all) {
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
      if (const std::optional<SeriesPeak> free = process.PoolFree(OrdinalOf(series))) {
        table.rows.push_back(
            {SeriesLabel("  free in the pool", free->accuracy), Size(free->bytes)});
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

std::vector<std::string> Screen::Frame(const JobSnapshot& job, const Canvas& canvas,
                                       const std::string& hint) const {
  const std::vector<FollowedProcess> listed = ListedProcesses(job);
  std::string title = absl::StrCat(run_, ": ", CountsOf(job, listed.size()));
  if (title.size() > canvas.columns) title.erase(0, run_.size() + 2);
  if (!hint.empty() && title.size() + hint.size() + 3 <= canvas.columns) title += "   " + hint;
  StyledLines frame = {{title, StyledLine::kBold}};
  // Warnings come before the figures, so that even a small screen shows them.
  StyledLines warnings = WarningsOf(job, canvas.columns);
  Abridge(warnings, std::max<size_t>(canvas.rows / 4, 1));
  frame.insert(frame.end(), warnings.begin(), warnings.end());
  if (listed.empty()) return Paint(frame, canvas);

  const Drawing drawing{canvas, unit_, "last " + window_};
  const size_t chosen = ChosenOf(listed);
  const auto rows_left = [&] { return canvas.rows - std::min(canvas.rows, frame.size() + 1); };
  if (listed.size() > 1) AppendBlock(frame, drawing.Overview(listed, chosen, rows_left() / 2));
  StyledLines details = drawing.Heading(listed[chosen]);
  AppendBlock(details, drawing.Figures(listed[chosen]));
  Abridge(details, rows_left());
  AppendBlock(frame, details);
  return Paint(frame, canvas);
}

void Screen::MoveChoice(const JobSnapshot& job, int places) {
  const std::vector<FollowedProcess> listed = ListedProcesses(job);
  if (listed.empty()) return;
  const int last = static_cast<int>(listed.size()) - 1;
  chosen_ = listed[std::clamp(static_cast<int>(ChosenOf(listed)) + places, 0, last)].report.id;
}

size_t Screen::ChosenOf(const std::vector<FollowedProcess>& listed) const {
  const auto claim = [&](const FollowedProcess& process) {
    const std::vector<Series> headline = HeadlineSeries(process.report);
    return std::tuple(process.report.id == chosen_, process.status.state != ProcessStatus::kEnded,
                      !headline.empty() && IsOnDevice(headline[0]),
                      headline.empty() ? 0 : process.report.PeakOf(headline[0]));
  };
  return std::ranges::max_element(listed, {}, claim) - listed.begin();
}

}  // namespace truepeak
