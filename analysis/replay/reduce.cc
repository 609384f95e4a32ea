#include "analysis/replay/reduce.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/aggregate/cupti_check.h"
#include "analysis/job/cards.h"
#include "analysis/replay/memory_replay.h"
#include "ledger/summary/reducer.h"
#include "ledger/summary/summary_filter.h"
#include "proto/frame_encoder.h"
#include "proto/message_writer.h"

namespace truepeak {
namespace {

// The message inside an Event, or nothing if no recorder could have written it.
std::optional<std::string> InnerMessage(const trace::Event& event) {
  const auto* field = trace::Event::descriptor()->FindFieldByNumber(event.kind_case());
  if (field == nullptr) return std::nullopt;
  std::string message = trace::Event::GetReflection()->GetMessage(event, field).SerializeAsString();
  return message.size() <= kMaxEventBytes ? std::optional(std::move(message)) : std::nullopt;
}

// A Sample whose ticks equal its time, since a reduced trace uses nanoseconds as ticks.
std::string SampleAt(uint64_t time_ns) {
  trace::Sample sample;
  sample.set_ticks(time_ns);
  sample.set_time_ns(time_ns);
  return sample.SerializeAsString();
}

class TraceReducer : public MemoryListener {
 public:
  using Write = absl::FunctionRef<absl::Status(std::string_view)>;

  TraceReducer(const ProcessReport& process, Write write)
      : process_(process), file_(*process.file), write_(write), now_ns_(file_.process.start_ns()) {}

  absl::Status Run(std::span<const trace::HostPeak> host_peaks) {
    trace::Process info = file_.process;
    info.set_start_ticks(info.start_ns());
    info.clear_buffers_path();
    // The reduced trace has host.ram's own levels, from which nothing is left to subtract.
    if (info.has_inherited_bytes()) info.set_inherited_bytes(0);
    WriteFrame(encoder_->ProcessFrame(info.SerializeAsString()));
    std::vector<Warning> losses = file_.warnings;
    if (!process_.peaks.empty()) ReduceEvents(host_peaks, losses);
    const auto loss = std::ranges::find_if(losses, &Warning::events_lost);
    const trace::End end = file_.end.value_or(trace::End());
    const std::string limits = end.limits().SerializeAsString();
    WriteFrame(encoder_->EndFrame(
        {static_cast<uint32_t>(end.kind()), end.code(), end.time_ns(), end.stopped(), limits},
        {&other_count_, 1}, loss != losses.end() ? "before it was reduced, " + loss->message : "",
        summary_count_));
    return status_;
  }

  void OnLevel(Series /*series*/, int64_t /*bytes*/) override {}
  void OnFailure(Series series, uint64_t size_bytes) override {
    reducer_.Fail(
        series, size_bytes, stack_,
        IsOnDevice(series) ? memory_->devices().LargestGap(OrdinalOf(series)) : std::nullopt);
  }

 private:
  void ReduceEvents(std::span<const trace::HostPeak> host_peaks, std::vector<Warning>& losses) {
    trace::SummaryBegin begin;
    begin.set_cause(trace::REDUCED);
    reducer_.MoveTo(now_ns_);
    reducer_.Pass(field::Event::kSummaryBegin, begin.SerializeAsString());
    for (const trace::HostPeak& peak : host_peaks) {
      reducer_.Pass(field::Event::kHostPeak, peak.SerializeAsString());
    }
    // A second point in time tells a reader the length of a tick.
    reducer_.MoveTo(++now_ns_);
    reducer_.Pass(field::Event::kSample, SampleAt(now_ns_));
    memory_.emplace(file_, std::vector<MemoryListener*>{&reducer_, this});
    memory_->levels().KeepHoldingsIn(reducer_);

    EventReader reader(file_);
    for (const Event* event = reader.Next(); event != nullptr && status_.ok();
         event = reader.Next()) {
      now_ns_ = std::max(now_ns_, event->time_ns);
      if (IsOfRamInSummary(*event)) {
        CopyRam(*event);
      } else {
        event->stream == kSummaryStream ? Copy(*event) : Reduce(*event);
      }
      WriteChunks(0, others_.records(), other_count_, Slot::kCapacity);
      WriteChunks(kSummaryStream, closed_ ? closed_->records() : reducer_.records(), summary_count_,
                  Slot::kCapacity);
    }
    losses.insert(losses.end(), reader.warnings().begin(), reader.warnings().end());
    KeepWarnings();
    // Add a last sample: if the trace has no End, its last event marks the end of the process.
    Closed().AddEvent(field::Event::kSample, SampleAt(now_ns_));
    WriteChunks(0, others_.records(), other_count_, 1);
    WriteChunks(kSummaryStream, Closed().records(), summary_count_, 1);
  }

  void Reduce(const Event& event) {
    reducer_.MoveTo(now_ns_);
    stack_ = event.stack;
    if (!closed_) memory_->Apply(event);
    if (event.detail == nullptr) return;
    const trace::Event& detail = *event.detail;
    cupti_.Apply(detail);
    bool passes = filter_.Passes(detail);
    markers_.Apply(detail, now_ns_, [&](uint64_t /*time_ns*/, const StepMarkers::Cut& cut) {
      reducer_.EndInterval(cut);
      passes = true;
    });
    if (!passes && IsSummarized(detail.kind_case())) return;
    if (const std::optional<std::string> message = MessageOf(detail)) {
      others_.MoveTo(now_ns_);
      passes ? reducer_.Pass(detail.kind_case(), *message)
             : others_.AddEvent(detail.kind_case(), *message);
    }
  }

  // Copies an event from the part of the trace that is a summary trace already.
  void Copy(const Event& event) {
    SummaryRecords& out = Closed();
    if (event.detail == nullptr) {
      const auto [series, detail, value, role, is_sample] = event.summary();
      if (!series) return;
      if (event.kind == trace::HOLD)
        return out.AddHold(*series, {event.stack, value, detail, role, is_sample});
      if (event.kind == trace::KEEP) return out.AddKeep(*series, value);
      detail == 0 ? out.AddLevel(*series, value) : out.AddScopeLevel(detail - 1, *series, value);
    } else if (!event.detail->has_host_peak()) {
      if (const std::optional<std::string> message = MessageOf(*event.detail)) {
        out.AddEvent(event.detail->kind_case(), *message, event.stack);
      }
    }
  }

  bool IsOfRamInSummary(const Event& event) const {
    return (closed_ && event.stream == kWatcherStream) ||
           (event.kind == trace::LEVEL && event.summary().series == kHostRam);
  }

  // The recorder's summary has only the anonymous pages, which this joins with the shares.
  void CopyRam(const Event& event) {
    SummaryRecords& out = Closed();
    memory_->Apply(event);
    out.AddLevel(kHostRam, memory_->levels().Of(kHostRam));
  }

  std::optional<std::string> MessageOf(const trace::Event& event) const {
    return event.has_sample() ? SampleAt(now_ns_) : InnerMessage(event);
  }

  SummaryRecords& Closed() {
    if (!closed_) closed_ = reducer_.Closed();
    closed_->MoveTo(now_ns_);
    return *closed_;
  }

  // Stores as notices the warnings that a reader could not work out from the summary trace.
  void KeepWarnings() {
    std::vector<Warning> warnings = memory_->Warnings();
    ProcessReport ended;
    ended.info = process_.info;
    ended.end = process_.end;
    ended.summary = process_.summary;
    ended.devices = process_.devices;
    cupti_.Finish(ended, warnings);
    for (const Warning& warning : warnings) {
      char buffer[kMaxEventBytes];
      MessageWriter notice(buffer);
      notice.Text(field::Notice::kCode, warning.code)
          .Text(field::Notice::kMessage, warning.message);
      Closed().AddEvent(field::Event::kNotice, notice.view());
    }
  }

  void WriteChunks(uint32_t stream, std::vector<Record>& records, uint64_t& count,
                   size_t at_least) {
    if (records.size() < at_least) return;
    std::span<const Record> rest = records;
    while (rest.size() >= at_least) {
      const std::span<const Record> part = WholeRecords(rest, Slot::kCapacity);
      WriteFrame(encoder_->ChunkFrame(stream, count, RecordList(part)));
      count += part.size();
      rest = rest.subspan(part.size());
    }
    records.erase(records.begin(), records.end() - static_cast<ptrdiff_t>(rest.size()));
  }

  void WriteFrame(std::string_view frame) {
    if (!status_.ok()) return;
    status_ = frame.empty() ? absl::InternalError(absl::StrCat(file_.path.string(),
                                                               ": a frame cannot be compressed"))
                            : write_(frame);
  }

  const ProcessReport& process_;
  const TraceFile& file_;
  Write write_;
  absl::Status status_;
  std::unique_ptr<FrameEncoder> encoder_ = std::make_unique<FrameEncoder>();
  uint64_t now_ns_;
  StackId stack_ = kNoStack;
  Reducer reducer_;
  std::optional<MemoryReplay> memory_;
  StepMarkers markers_;
  SummaryFilter filter_;
  CuptiCheck cupti_;
  // Takes over from `reducer_` at the end, or from where the input is a summary trace already.
  std::optional<SummaryRecords> closed_;
  // The events that a summary trace leaves in the threads' streams.
  SummaryRecords others_;
  uint64_t summary_count_ = 0;
  uint64_t other_count_ = 0;
};

// The totals of the process's host and cards. A card's totals use this process's device ordinal.
std::vector<trace::HostPeak> HostPeaksOf(const Report& report, const ProcessReport& process) {
  const std::string& name = process.info.host();
  std::vector<trace::HostPeak> peaks;
  // If the host was rebooted in the run, it has two totals under one name, so store neither.
  if (std::ranges::count(report.hosts, name, &HostReport::name) != 1) return peaks;
  const auto process_count = std::ranges::count_if(
      report.processes, [&](const ProcessReport& one) { return one.info.host() == name; });
  const HostReport& host = *std::ranges::find(report.hosts, name, &HostReport::name);
  std::map<Series, SeriesPeak> totals = host.peaks;
  for (const CardReport& card : host.cards) {
    for (const CardUser& user : UsersOf(card.uuid, {&process, 1})) {
      for (const auto& [which, total] : card.peaks) totals[user.SeriesOf(which)] = total;
    }
  }
  for (const auto& [series, total] : totals) {
    trace::HostPeak& peak = peaks.emplace_back();
    peak.set_series(StoredNumberOf(series));
    peak.set_bytes(total.bytes);
    peak.set_process_count(process_count);
    peak.set_approximate(total.accuracy != Accuracy::kExact);
  }
  return peaks;
}

}  // namespace

absl::Status ReduceTrace(const Report& report, const ProcessReport& process,
                         absl::FunctionRef<absl::Status(std::string_view frame)> write) {
  return TraceReducer(process, write).Run(HostPeaksOf(report, process));
}

}  // namespace truepeak
