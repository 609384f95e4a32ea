#include "tests/unit/support/trace_builder.h"

#include <google/protobuf/text_format.h>

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/job/analyze.h"

namespace truepeak {
namespace {

void Merge(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::MergeFromString(text, &message)) {
    throw std::invalid_argument(text);
  }
}

}  // namespace

TraceBuilder::TraceBuilder(uint32_t pid, uint64_t start_ns) : next_ns_(start_ns + 1) {
  process_.set_host("node1");
  process_.set_pid(pid);
  process_.set_trace_id(uint64_t{pid} << 32 | start_ns);
  process_.set_start_ticks(start_ns);
  process_.set_start_ns(start_ns);
  end_.set_kind(trace::EXITED);
  Add(absl::StrFormat("sample { ticks: %d time_ns: %d resident_bytes: 4096 }", next_ns_, next_ns_));
}

TraceBuilder& TraceBuilder::Described(const std::string& fields) {
  Merge(fields, process_);
  return *this;
}

TraceBuilder& TraceBuilder::Ended(const std::string& fields) {
  Merge(fields, end_);
  return *this;
}

TraceBuilder& TraceBuilder::At(uint64_t time_ns) {
  next_ns_ = time_ns;
  return *this;
}

TraceBuilder& TraceBuilder::OnStream(uint32_t stream) {
  stream_ = stream;
  return *this;
}

TraceBuilder& TraceBuilder::Stack(StackId stack) {
  Stamp(trace::STACK).chunk.add_stacks(stack);
  return *this;
}

TraceBuilder& TraceBuilder::Alloc(uint64_t address, uint64_t size_bytes) {
  AddHeapEvent(trace::ALLOCATE, address).add_sizes(size_bytes);
  return *this;
}

TraceBuilder& TraceBuilder::Free(uint64_t address) {
  AddHeapEvent(trace::FREE, address);
  return *this;
}

TraceBuilder& TraceBuilder::ReallocFrom(uint64_t address) {
  AddHeapEvent(trace::REALLOCATE_FROM, address);
  return *this;
}

TraceBuilder& TraceBuilder::ReallocTo(uint64_t address, uint64_t size_bytes) {
  AddHeapEvent(trace::REALLOCATE_TO, address).add_sizes(size_bytes);
  return *this;
}

TraceBuilder& TraceBuilder::Spike(uint64_t size_bytes) {
  constexpr uint64_t kAddress = 0xf0000;
  return Alloc(kAddress, size_bytes).Free(kAddress);
}

TraceBuilder& TraceBuilder::Add(const std::string& event) {
  Merge(event, *Stamp(trace::EVENT).chunk.add_events());
  return *this;
}

TraceBuilder& TraceBuilder::Begin(const std::string& phase, trace::StepSource source,
                                  const std::string& more_fields) {
  return Add(absl::StrFormat("step_begin { phase: '%s' source: %s %s }", phase,
                             trace::StepSource_Name(source), more_fields));
}

TraceBuilder& TraceBuilder::End(trace::StepSource source) {
  return Add(absl::StrFormat("step_end { source: %s }", trace::StepSource_Name(source)));
}

TraceFile TraceBuilder::Build() const {
  TraceFile file;
  file.path =
      absl::StrCat(process_.host(), "-", process_.pid(), "-", process_.sequence(), ".trace");
  file.process = process_;
  file.end = end_;
  for (const auto& [number, stream] : streams_) {
    file.chunks[number] = {{0, stream.chunk.kinds().size(), 0, stream.chunk.SerializeAsString()}};
  }
  return file;
}

TraceBuilder::Stream& TraceBuilder::Stamp(trace::RecordKind kind) {
  Stream& stream = streams_[stream_];
  stream.chunk.mutable_kinds()->push_back(static_cast<char>(kind));
  if (next_ns_ != stream.ticks || stream.chunk.tick_runs().empty()) {
    stream.chunk.add_tick_deltas(next_ns_ - stream.ticks);
    stream.chunk.add_tick_runs(0);
  }
  ++*stream.chunk.mutable_tick_runs()->rbegin();
  stream.ticks = next_ns_++;
  return stream;
}

trace::Chunk& TraceBuilder::AddHeapEvent(trace::RecordKind kind, uint64_t address) {
  Stream& stream = Stamp(kind);
  stream.chunk.add_address_deltas(static_cast<int64_t>(address - stream.address));
  stream.address = address;
  return stream.chunk;
}

Report AnalyzeJob(const std::vector<TraceBuilder>& processes) {
  RunFiles run;
  for (const TraceBuilder& builder : processes) {
    const trace::Process& process = run.traces.emplace_back(builder.Build()).process;
    run.names.emplace(process.host(), process.pid(), process.sequence());
  }
  return Analyze(run);
}

ProcessReport AnalyzeProcess(const TraceBuilder& process) {
  return std::move(AnalyzeJob({process}).processes.front());
}

void PrintTo(const Figures& figures, std::ostream* out) {
  *out << "start " << figures.start << ", peak " << figures.peak << ", end " << figures.end;
}

}  // namespace truepeak
