#include "tools/writers/export/perfetto.h"

#include <algorithm>
#include <cmath>
#include <protozero/pbf_builder.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/replay/details.h"
#include "tools/writers/export/names.h"
#include "tools/writers/words.h"

namespace truepeak {
namespace {

using protozero::pbf_builder;
using Tag = protozero::pbf_tag_type;

// The field numbers of Perfetto's messages.
enum class Trace : Tag { kPacket = 1 };
enum class Packet : Tag { kClocks = 6, kTimestamp = 8, kSequence = 10, kEvent = 11, kTrack = 60 };
enum class Clocks : Tag { kClock = 1 };
enum class Clock : Tag { kId = 1, kTimestamp = 2 };
enum class Track : Tag { kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8 };
enum class Process : Tag { kPid = 1, kCommandLine = 2, kName = 6 };
enum class Counter : Tag { kUnit = 3 };
enum class Event : Tag { kArgument = 4, kType = 9, kTrack = 11, kName = 23, kValue = 30 };
enum class Argument : Tag { kBool = 2, kUint = 3, kInt = 4, kText = 6, kName = 10, kEntry = 11 };

enum EventType { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3, kCounter = 4 };
constexpr int kUnitBytes = 3;
constexpr uint32_t kRealTimeClock = 1;
constexpr uint32_t kBootTimeClock = 6;

// The most time buckets of all counters together. A bucket gives up to three points of 25 bytes.
constexpr double kMaxBuckets = 200'000;

// Made-up pids start here, above any pid that Linux gives out.
constexpr uint32_t kFirstStandInPid = 5'000'000;

using TrackId = uint64_t;

// Packets of one sequence. Times are Unix nanoseconds.
class PacketWriter {
 public:
  // Perfetto reads timestamps as boot time. Equating that clock with real time makes it show dates.
  void EquateClocks(uint64_t time_ns) {
    pbf_builder<Packet> packet = NewPacket();
    pbf_builder<Clocks> clocks(packet, Packet::kClocks);
    for (const uint32_t id : {kBootTimeClock, kRealTimeClock}) {
      pbf_builder<Clock> clock(clocks, Clocks::kClock);
      clock.add_uint32(Clock::kId, id);
      clock.add_uint64(Clock::kTimestamp, time_ns);
    }
  }

  TrackId AddProcess(const ProcessReport& process, uint32_t pid) {
    return AddDescriptor([&](pbf_builder<Track>& track) {
      pbf_builder<Process> descriptor(track, Track::kProcess);
      descriptor.add_uint32(Process::kPid, pid);
      descriptor.add_string(Process::kName, Printable(ProcessName(process)));
      for (const std::string& word : process.info.argv()) {
        descriptor.add_string(Process::kCommandLine, Printable(word));
      }
    });
  }

  TrackId AddTrack(std::optional<TrackId> parent, const std::string& name) {
    return AddDescriptor([&](pbf_builder<Track>& track) {
      if (parent) track.add_uint64(Track::kParent, *parent);
      track.add_string(Track::kName, name);
    });
  }

  TrackId AddCounter(TrackId parent, const std::string& name) {
    return AddDescriptor([&](pbf_builder<Track>& track) {
      track.add_uint64(Track::kParent, parent);
      track.add_string(Track::kName, name);
      pbf_builder<Counter>(track, Track::kCounter).add_enum(Counter::kUnit, kUnitBytes);
    });
  }

  template <typename Fill>
  void AddEvent(TrackId track, EventType type, uint64_t time_ns, Fill fill) {
    pbf_builder<Packet> packet = NewPacket();
    packet.add_uint64(Packet::kTimestamp, time_ns);
    pbf_builder<Event> event(packet, Packet::kEvent);
    event.add_enum(Event::kType, type);
    event.add_uint64(Event::kTrack, track);
    fill(event);
  }

  void AddInstant(TrackId track, uint64_t time_ns, const std::string& name) {
    AddEvent(track, kInstant, time_ns,
             [&](pbf_builder<Event>& event) { event.add_string(Event::kName, Printable(name)); });
  }

  std::string Finish() && { return std::move(bytes_); }

 private:
  pbf_builder<Packet> NewPacket() {
    pbf_builder<Packet> packet(trace_, Trace::kPacket);
    packet.add_uint32(Packet::kSequence, 1);
    return packet;
  }

  template <typename Fill>
  TrackId AddDescriptor(Fill fill) {
    pbf_builder<Packet> packet = NewPacket();
    pbf_builder<Track> track(packet, Packet::kTrack);
    track.add_uint64(Track::kUuid, ++track_count_);
    fill(track);
    return track_count_;
  }

  std::string bytes_;
  pbf_builder<Trace> trace_{bytes_};
  TrackId track_count_ = 0;
};

pbf_builder<Argument> NewArgument(pbf_builder<Event>& event, const std::string& name) {
  pbf_builder<Argument> argument(event, Event::kArgument);
  argument.add_string(Argument::kName, name);
  return argument;
}

void AddFigures(const ProcessReport& process, const Interval& interval, pbf_builder<Event>& event) {
  for (const auto& [series, peak] : process.peaks) {
    if (!interval.Knows(series)) continue;
    const Figures figures = interval.Of(series);
    pbf_builder<Argument> argument = NewArgument(event, SeriesLabel(series, peak.accuracy));
    for (const auto& [name, bytes] :
         {std::pair("start", figures.start), {"peak", figures.peak}, {"end", figures.end}}) {
      pbf_builder<Argument> entry(argument, Argument::kEntry);
      entry.add_string(Argument::kName, name);
      entry.add_int64(Argument::kInt, bytes);
    }
  }
}

void AddStepArguments(const Step& step, pbf_builder<Event>& event) {
  NewArgument(event, "phase").add_string(Argument::kText, Printable(step.phase));
  NewArgument(event, "index").add_uint64(Argument::kUint, step.index);
  if (step.epoch) NewArgument(event, "epoch").add_uint64(Argument::kUint, *step.epoch);
  NewArgument(event, "partial").add_bool(Argument::kBool, step.partial);
  NewArgument(event, "asynchronous").add_bool(Argument::kBool, step.asynchronous);
}

// The tracks under one process.
class ProcessTracks {
 public:
  ProcessTracks(PacketWriter& out, const ProcessReport& process, const RunClock& clock,
                uint32_t pid)
      : out_(out), process_(process), clock_(clock), id_(out.AddProcess(process, pid)) {}

  void AddSteps(const std::vector<Step>& steps) {
    const TrackId track = out_.AddTrack(id_, "steps");
    AddOutsideSteps(track, kStartup);
    for (const Step& step : steps) AddSlice(track, StepName(step), step, &step);
    AddOutsideSteps(track, kShutdown);
    out_.AddInstant(track, UnixNs(clock_.EndNs(process_)), EndLabel(process_.end));
  }

  void AddFailures() {
    const std::deque<FailedAllocation>& failures = process_.failures;
    if (failures.empty()) return;
    std::string name = "failed allocations";
    if (failures.size() < process_.failure_count) {
      absl::StrAppend(&name, " (the last ", failures.size(), " of ", process_.failure_count, ")");
    }
    const TrackId track = out_.AddTrack(id_, name);
    for (const FailedAllocation& failure : failures) {
      out_.AddEvent(track, kInstant, UnixNs(failure.time_ns), [&](pbf_builder<Event>& event) {
        const bool retried = failure.outcome == FailedAllocation::kRetried;
        event.add_string(Event::kName, retried ? "retried allocation" : "failed allocation");
        NewArgument(event, "series").add_string(Argument::kText, SeriesName(failure.series));
        NewArgument(event, "bytes").add_uint64(Argument::kUint, failure.size_bytes);
      });
    }
  }

  void AddCounters(std::map<Series, Curve> curves) {
    const ProcessEnd::Kind end = process_.end.kind;
    const bool has_ended = end != ProcessEnd::kRunning && end != ProcessEnd::kUnknown;
    for (auto& [series, curve] : curves) {
      // End the curve at 0, or the viewer would draw its last level to the end of the trace.
      if (has_ended && !curve.empty() && curve.back().bytes != 0 && !IsOnDevice(series, kFree)) {
        curve.push_back({clock_.EndNs(process_), 0});
      }
      const TrackId track = out_.AddCounter(id_, SeriesLabel(process_, series));
      for (const CurvePoint& point : curve) {
        out_.AddEvent(track, kCounter, UnixNs(point.time_ns), [&](pbf_builder<Event>& event) {
          event.add_int64(Event::kValue, point.bytes);
        });
      }
    }
  }

 private:
  uint64_t UnixNs(uint64_t time_ns) const { return clock_.UnixNs(process_, time_ns); }

  // Adds a slice for startup or shutdown. kBetween gets none, since its interval spans the steps.
  void AddOutsideSteps(TrackId track, Outside which) {
    if (const std::optional<Interval>& interval = process_.outside[which]) {
      AddSlice(track, std::string(kOutsideNames[which]), *interval, nullptr);
    }
  }

  void AddSlice(TrackId track, const std::string& name, const Interval& interval,
                const Step* step) {
    out_.AddEvent(track, kSliceBegin, UnixNs(interval.start_ns), [&](pbf_builder<Event>& event) {
      event.add_string(Event::kName, Printable(name));
      if (step != nullptr) AddStepArguments(*step, event);
      AddFigures(process_, interval, event);
    });
    out_.AddEvent(track, kSliceEnd, UnixNs(interval.end_ns), [](pbf_builder<Event>&) {});
  }

  PacketWriter& out_;
  const ProcessReport& process_;
  const RunClock& clock_;
  TrackId id_;
};

uint64_t BucketNs(const Report& report, const RunClock& clock) {
  double counter_ns = 0;
  for (const ProcessReport& process : report.processes) {
    const auto life_ns = static_cast<double>(clock.EndNs(process) - process.info.start_ns());
    counter_ns += life_ns * static_cast<double>(process.peaks.size());
  }
  return static_cast<uint64_t>(std::ceil(counter_ns / kMaxBuckets));
}

}  // namespace

std::string PerfettoTrace(const Report& report, const RunClock& clock) {
  uint64_t start_ns = UINT64_MAX;
  for (const ProcessReport& process : report.processes) {
    start_ns = std::min(start_ns, clock.UnixNs(process, process.info.start_ns()));
  }
  PacketWriter out;
  out.EquateClocks(start_ns);
  if (!report.warnings.empty()) {
    const TrackId track =
        out.AddTrack(std::nullopt, report.lost_events() ? "INCOMPLETE: events were lost"
                                   : report.complete()  ? "warnings"
                                                        : "INCOMPLETE: ranks are missing");
    for (const std::string& line : WarningLines(report.warnings))
      out.AddInstant(track, start_ns, line);
  }

  const uint64_t bucket_ns = BucketNs(report, clock);
  std::set<uint32_t> pids;
  uint32_t stand_in = kFirstStandInPid;
  for (const ProcessReport& process : report.processes) {
    // Perfetto knows a process by pid alone, so replace a pid that an exec or another host reuses.
    const uint32_t pid = process.info.pid();
    const bool keeps_pid = process.end.kind != ProcessEnd::kExec && pids.insert(pid).second;
    ProcessTracks tracks(out, process, clock, keeps_pid ? pid : stand_in++);
    Details details = ReplayDetails(process, {.curves = {{bucket_ns}}, .all_steps = true});
    tracks.AddSteps(details.process->steps);
    tracks.AddFailures();
    tracks.AddCounters(std::move(details.curves));
  }
  return std::move(out).Finish();
}

}  // namespace truepeak
