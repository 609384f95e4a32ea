#include "tools/writers/export/tensorboard.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <bit>
#include <protozero/pbf_builder.hpp>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/model/statistics.h"
#include "analysis/model/status_macros.h"
#include "analysis/replay/details.h"
#include "tools/io/file_search.h"
#include "tools/writers/export/names.h"
#include "tools/writers/words.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_builder;
using Tag = protozero::pbf_tag_type;

// The field numbers of TensorBoard's messages.
enum class LogEvent : Tag { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5 };
enum class Summary : Tag { kValue = 1 };
enum class Value : Tag { kTag = 1, kScalar = 2, kTensor = 8, kMetadata = 9 };
enum class Metadata : Tag { kPlugin = 1 };
enum class Plugin : Tag { kName = 1 };
enum class Tensor : Tag { kType = 1, kText = 8 };

constexpr int kStringType = 7;

// TensorBoard keeps only a random sample of a tag that has more points than this.
constexpr size_t kMostPoints = 1000;

// TensorBoard reads every file with this word in its name.
constexpr char kEventFileWord[] = "tfevents";
// The name lacks the customary timestamp, so that exporting again replaces the file.
constexpr char kEventFileName[] = "events.out.tfevents.truepeak";

// Events in TFRecord framing.
class EventFile {
 public:
  // Without this version, readers discard points whenever the step goes down, as between phases.
  explicit EventFile(uint64_t unix_ns) {
    AddEvent(unix_ns, [](pbf_builder<LogEvent>& event) {
      event.add_string(LogEvent::kFileVersion, "brain.Event:2");
    });
  }

  template <typename Fill>
  void AddSummary(uint64_t unix_ns, uint64_t step, Fill fill) {
    AddEvent(unix_ns, [&](pbf_builder<LogEvent>& event) {
      event.add_uint64(LogEvent::kStep, step);
      pbf_builder<Summary> summary(event, LogEvent::kSummary);
      fill(summary);
    });
  }

  std::string Finish() && { return std::move(bytes_); }

 private:
  template <typename Fill>
  void AddEvent(uint64_t unix_ns, Fill fill) {
    std::string record;
    pbf_builder<LogEvent> event(record);
    event.add_double(LogEvent::kWallTime, static_cast<double>(unix_ns) / 1e9);
    fill(event);
    AppendChecked(LittleEndian(uint64_t{record.size()}));
    AppendChecked(std::move(record));
  }

  template <typename Number>
  static std::string LittleEndian(Number number) {
    static_assert(std::endian::native == std::endian::little);
    return {reinterpret_cast<const char*>(&number), sizeof number};
  }

  void AppendChecked(std::string data) {
    constexpr uint32_t kMask = 0xa282ead8;
    const uint32_t crc32c = ~crc32_iscsi(reinterpret_cast<unsigned char*>(data.data()),
                                         static_cast<int>(data.size()), UINT32_MAX);
    absl::StrAppend(&bytes_, data, LittleEndian(std::rotr(crc32c, 15) + kMask));
  }

  std::string bytes_;
};

void AddScalar(pbf_builder<Summary>& summary, const std::string& tag, int64_t bytes) {
  pbf_builder<Value> value(summary, Summary::kValue);
  value.add_string(Value::kTag, tag);
  value.add_float(Value::kScalar, static_cast<float>(bytes));
}

void AddText(pbf_builder<Summary>& summary, const char* tag,
             const std::vector<std::string>& lines) {
  // Indent the text, since TensorBoard would otherwise render it as Markdown.
  std::string block;
  for (const std::string& line : lines) absl::StrAppend(&block, "    ", Printable(line), "\n");
  pbf_builder<Value> value(summary, Summary::kValue);
  value.add_string(Value::kTag, tag);
  {
    pbf_builder<Metadata> metadata(value, Value::kMetadata);
    pbf_builder<Plugin>(metadata, Metadata::kPlugin).add_string(Plugin::kName, "text");
  }
  pbf_builder<Tensor> tensor(value, Value::kTensor);
  tensor.add_enum(Tensor::kType, kStringType);
  tensor.add_string(Tensor::kText, block);
}

// Adds "~2", "~3"... to a name that is taken: Printable can make two names equal.
std::string Unique(const std::string& name, std::set<std::string>& taken) {
  std::string unique = name;
  for (int n = 2; !taken.insert(unique).second; ++n) unique = absl::StrCat(name, "~", n);
  return unique;
}

struct Point {
  uint64_t index;
  uint64_t unix_ns;
  int64_t bytes;
};

// Thins a curve to kMostPoints. It keeps the first and last points, cuts the rest into equal runs,
// and keeps each run's lowest and highest point. So a spike is hidden only by a higher neighbour.
std::vector<Point> Thin(std::vector<Point> points) {
  if (points.size() <= kMostPoints) return points;
  constexpr size_t kRuns = (kMostPoints - 2) / 2;
  const auto start_of = [&](size_t run) {
    return points.begin() + 1 + run * (points.size() - 2) / kRuns;
  };
  std::vector<Point> kept = {points.front()};
  for (size_t run = 0; run < kRuns; ++run) {
    const auto lowest =
        std::ranges::min_element(start_of(run), start_of(run + 1), {}, &Point::bytes);
    const auto highest =
        std::ranges::max_element(start_of(run), start_of(run + 1), {}, &Point::bytes);
    kept.push_back(*std::min(lowest, highest));
    if (lowest != highest) kept.push_back(*std::max(lowest, highest));
  }
  kept.push_back(points.back());
  return kept;
}

void AddCurve(EventFile& file, const std::string& tag, std::vector<Point> points) {
  for (const Point& point : Thin(std::move(points))) {
    file.AddSummary(point.unix_ns, point.index,
                    [&](pbf_builder<Summary>& summary) { AddScalar(summary, tag, point.bytes); });
  }
}

// Adds the curves of one series in one phase. `prefix` is "PHASE/SERIES/".
void AddCurves(EventFile& file, const std::string& prefix, const Phase& phase, Series series,
               const ProcessReport& process, const RunClock& clock) {
  // One asynchronous step marks the whole phase, so that the phase's curve stays in one chart.
  const bool asynchronous = std::ranges::any_of(phase.steps, &Step::asynchronous);
  std::map<std::string, std::vector<Point>> curves;
  // The running maximum, which shows a spike even after TensorBoard smooths and drops outliers.
  std::vector<Point> highest;
  for (const Step* step : phase.steps) {
    if (!step->Knows(series)) continue;
    const std::string marks = StepMarks(step->partial, asynchronous);
    const uint64_t unix_ns = clock.UnixNs(process, step->end_ns);
    const int64_t peak = step->Of(series).peak;
    curves["peak" + marks].push_back({step->index, unix_ns, peak});
    curves["end" + marks].push_back({step->index, unix_ns, step->Of(series).end});
    highest.push_back(
        {step->index, unix_ns, highest.empty() ? peak : std::max(highest.back().bytes, peak)});
  }
  curves["peak so far" + StepMarks(/*partial=*/false, asynchronous)] = std::move(highest);
  for (auto& [name, points] : curves) AddCurve(file, prefix + name, std::move(points));
}

std::string EventsOf(const ProcessReport& process, const Report& report, const RunClock& clock) {
  const uint64_t start_ns = clock.UnixNs(process, process.info.start_ns());
  EventFile file(start_ns);
  file.AddSummary(start_ns, 0, [&](pbf_builder<Summary>& summary) {
    AddText(summary, "truepeak/process",
            {ProcessName(process), absl::StrJoin(process.info.argv(), " "), EndLabel(process.end)});
    if (!report.warnings.empty())
      AddText(summary, "truepeak/warnings", WarningLines(report.warnings));
  });

  std::set<std::string> names;
  for (const Phase& phase : PhasesOf(process)) {
    const std::string name = Unique(Printable(phase.name), names);
    for (const auto& [series, peak] : process.peaks) {
      AddCurves(file, absl::StrCat(name, "/", SeriesLabel(series, peak.accuracy), "/"), phase,
                series, process, clock);
    }
  }
  for (const Outside which : {kStartup, kBetween, kShutdown}) {
    const std::optional<Interval>& interval = process.outside[which];
    for (const auto& [series, peak] : process.peaks) {
      if (!interval || !interval->Knows(series)) continue;
      const std::string prefix = absl::StrCat(std::string(kOutsideNames[which]), "/",
                                              SeriesLabel(series, peak.accuracy), "/");
      const uint64_t unix_ns = clock.UnixNs(process, interval->end_ns);
      AddCurve(file, prefix + "peak", {{0, unix_ns, interval->Of(series).peak}});
      AddCurve(file, prefix + "end", {{0, unix_ns, interval->Of(series).end}});
    }
  }
  return std::move(file).Finish();
}

bool HasScalars(const ProcessReport& process) {
  return process.role == ProcessRole::kMain && !process.peaks.empty() && process.Lifetime();
}

std::string RankName(const ProcessReport& process) {
  return process.rank ? absl::StrCat("rank", *process.rank) : "main";
}

absl::Status CheckNoOtherEvents(const fs::path& folder) {
  for (const fs::path& entry : FilesIn(folder)) {
    const std::string name = entry.filename();
    if (name == kEventFileName || !absl::StrContains(name, kEventFileWord)) continue;
    return absl::AlreadyExistsError(absl::StrCat(folder.string(),
                                                 " holds another program's events (", name,
                                                 "). Name another folder with -o"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<OutputFile>> TensorBoardFiles(const Report& report,
                                                         const RunClock& clock,
                                                         const fs::path& folder) {
  std::map<std::string, int> processes_of_rank;
  for (const ProcessReport& process : report.processes) {
    if (HasScalars(process)) ++processes_of_rank[RankName(process)];
  }
  if (processes_of_rank.empty()) {
    return absl::NotFoundError(
        "no main process has figures to export; --to perfetto shows workers and helpers too");
  }
  std::vector<OutputFile> files;
  std::set<std::string> names;
  for (const ProcessReport& process : report.processes) {
    if (!HasScalars(process)) continue;
    std::string name = RankName(process);
    if (processes_of_rank[name] > 1) absl::StrAppend(&name, "-", Printable(process.id));
    const fs::path run = folder / Unique(name, names);
    RETURN_IF_ERROR(CheckNoOtherEvents(run));
    files.push_back({run / kEventFileName, EventsOf(*WithAllSteps(process), report, clock)});
  }
  return files;
}

std::vector<Warning> EarlierExports(const fs::path& folder, const std::vector<OutputFile>& files) {
  std::vector<std::string> names;
  for (const fs::path& entry : FilesIn(folder)) {
    const fs::path file = entry / kEventFileName;
    std::error_code ignored;
    if (fs::exists(file, ignored) && std::ranges::count(files, file, &OutputFile::path) == 0) {
      names.push_back(entry.filename());
    }
  }
  if (names.empty()) return {};
  return {
      {"earlier_export", std::nullopt,
       absl::StrCat(folder.string(), " also holds an earlier export, which TensorBoard will show: ",
                    absl::StrJoin(names, ", "))}};
}

}  // namespace truepeak
