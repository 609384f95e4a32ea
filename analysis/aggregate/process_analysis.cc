#include "analysis/aggregate/process_analysis.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/aggregate/blind_spots.h"
#include "analysis/aggregate/process_facts.h"
#include "analysis/aggregate/refusals.h"
#include "analysis/aggregate/summary_facts.h"
#include "analysis/read/limits.h"

namespace truepeak {
namespace {

// The recorder gives the reason where it knows one. This is for the other cases.
void AddNvmlWarnings(const ProcessReport& process, std::vector<Warning>& warnings) {
  const auto is_explained = [](const Warning& warning) { return warning.Is("nvml_unavailable"); };
  if (process.end.kind == ProcessEnd::kRunning || std::ranges::any_of(warnings, is_explained))
    return;
  for (const auto& [ordinal, device] : process.devices) {
    if (device.uuid.empty() || !process.peaks.contains(DeviceSeries(ordinal, kDriver))) continue;
    std::vector<std::string> absent;
    for (const DeviceKind which : {kProcess, kUnattributed, kFree}) {
      const Series series = DeviceSeries(ordinal, which);
      if (!process.peaks.contains(series)) absent.push_back(SeriesName(series));
    }
    if (absent.empty()) continue;
    warnings.push_back({"nvml_unavailable", process.info.pid(),
                        absl::StrCat("NVML gave no sample of ", absl::StrJoin(absent, ", "),
                                     ". Check that nvidia-smi shows the device's memory, and let "
                                     "the process exit normally")});
  }
}

void AddStateWarnings(const ProcessReport& process, std::vector<Warning>& warnings) {
  const uint32_t pid = process.info.pid();
  if (process.end.kind == ProcessEnd::kRunning) {
    warnings.push_back({"still_running", pid, "still running: the figures are those so far"});
  }
  if (std::ranges::any_of(process.steps, &Step::asynchronous)) {
    warnings.push_back({"asynchronous_steps", pid,
                        "steps are asynchronous: JAX may run a step's work after the step ends, "
                        "so only the run's peak is reliable. Record with --sync-steps for each "
                        "step's own"});
  }
  for (const auto& [series, peak] : process.peaks) {
    if (std::cmp_less(peak.bytes, kMaxMemoryBytes)) continue;
    warnings.push_back(Warning("corrupt_trace", pid,
                               absl::StrCat(process.file->path.string(), ": corrupt: ",
                                            SeriesName(series), " passes the limit of 1 PiB")));
    break;
  }
  if (!process.peaks.empty() && !process.peaks.contains(kHostResident)) {
    warnings.push_back({"resident_unavailable", pid,
                        "host.resident is not measured: /proc/self/statm could not be read"});
  }
}

}  // namespace

ProcessAnalysis::ProcessAnalysis(const TraceFile& file, StepRetentionPolicy retention,
                                 uint64_t most_steps)
    : file_(file),
      retention_(std::move(retention)),
      most_steps_(most_steps),
      launches_(file),
      reader_(file),
      next_(reader_.Next()),
      last_event_ns_(file.process.start_ns()),
      steps_(file.process.start_ns(), retention_.warmup_steps),
      member_(file.process.start_ns()),
      memory_(file, {&steps_, &member_, &scopes_}) {}

uint64_t ProcessAnalysis::next_ns() const {
  if (next_ != nullptr) return next_->time_ns;
  return file_.running_at_ns ? UINT64_MAX : EndNs();
}

bool ProcessAnalysis::RunSome() {
  // A batch should leave the heap's blocks in the core's cache. A summary has none of those.
  const size_t most = size_t{1} << (file_.has_summary() ? 18 : 13);
  for (size_t count = 0; next_ != nullptr && count < most; ++count, next_ = reader_.Next()) {
    member_.At(next_->time_ns);
    steps_.OnEvent(next_->time_ns, next_->stack);
    memory_.Apply(*next_);
    if (next_->detail != nullptr) ApplyDetail(next_->time_ns, *next_->detail);
    last_event_ns_ = next_->time_ns;
  }
  return next_ == nullptr;
}

void ProcessAnalysis::ApplyDetail(uint64_t time_ns, const trace::Event& event) {
  if (!event.has_step_begin() || HasRoomForSteps()) steps_.ApplyMarker(time_ns, event);
  DescribeDevices(event, devices_);
  if (event.has_cuda_device()) {
    member_.NameCard(event.cuda_device().ordinal(), event.cuda_device().uuid());
  }
  if (event.has_notice())
    notices_.push_back(Warning::OfNotice(event.notice(), file_.process.pid()));
  if (event.has_scope()) scopes_.Define(event.scope());
  if (event.has_summary_begin() && !summary_) {
    steps_.SiftAfter(most_steps_, {retention_.warmup_steps, retention_.named_index});
  }
  NoteSummaryFact(time_ns, event, summary_);
  launches_.Apply(event);
  cupti_.Apply(event);
  nvtx_names_.Apply(event);
}

bool ProcessAnalysis::HasRoomForSteps() {
  const uint64_t limit = MostStepFigures(file_.size_bytes);
  if (steps_.figure_count() <= limit) return true;
  if (!std::exchange(lacks_steps_, true)) {
    notices_.push_back(Warning(
        "corrupt_trace", file_.process.pid(),
        absl::StrCat(file_.path.string(), ": corrupt: its steps have more than the limit of ",
                     limit, " figures for a trace of its size, so the later ones are left out")));
  }
  return false;
}

ProcessEnd ProcessAnalysis::HowItEnded() const {
  if (file_.running_at_ns) return {ProcessEnd::kRunning, std::nullopt};
  return EndOf(file_, launches_.ReplacedItself());
}

uint64_t ProcessAnalysis::EndNs() const {
  if (file_.running_at_ns && file_.running_at_ns != kUnknownTimeNs) return *file_.running_at_ns;
  // After an exec, the End tells of the program that came next.
  const bool known = file_.end && !launches_.ReplacedItself();
  return std::max(last_event_ns_, known ? file_.end->time_ns() : 0);
}

ProcessResult ProcessAnalysis::Finish() {
  ProcessReport process;
  process.id = file_.id();
  process.file = &file_;
  process.info = file_.process;
  process.end = HowItEnded();
  process.devices = std::move(devices_);
  process.summary = std::move(summary_);

  std::vector<Warning> own = file_.warnings;
  own.insert(own.end(), reader_.warnings().begin(), reader_.warnings().end());
  own.insert(own.end(), notices_.begin(), notices_.end());
  for (Warning& warning : memory_.Warnings()) {
    warning.pid = file_.process.pid();
    own.push_back(std::move(warning));
  }
  if (const trace::Process& info = file_.process; info.visibility() != trace::RECORDABLE) {
    own.push_back(
        InvisibleProgram(info.visibility(), info.pid(), info.argv().empty() ? "" : info.argv(0)));
    own.back().events_lost = true;
  }
  // With no event at all, nothing was measured, which is not the same as 0.
  if (std::ranges::any_of(file_.chunks, [](auto& stream) { return !stream.second.empty(); })) {
    const bool normal = process.end.kind == ProcessEnd::kExec ||
                        (process.end.kind == ProcessEnd::kExit && process.end.code == 0);
    static_cast<Timeline&>(process) = steps_.Finish(EndNs(), normal);
    ReviseLastHeapRetry(process);
    for (const auto& [series, bytes] : steps_.Peaks()) {
      process.peaks[series] = {bytes, IsSampled(series) ? Accuracy::kSampled : Accuracy::kExact};
    }
  }
  member_.At(next_ns());
  memory_.ReleaseAll();
  cupti_.Finish(process, own);
  AddNvmlWarnings(process, own);
  AddStateWarnings(process, own);
  ApplyBlindSpots(own, process);
  QualifyBySummary(process, own);
  process.scopes = scopes_.Finish(process.peaks);
  if (const std::optional<Warning> unknown = UnknownScopeWarning(process)) own.push_back(*unknown);
  process.growth = steps_.growth().Measure(process.end.kind != ProcessEnd::kRunning);
  for (auto& [name, phase] : process.growth) {
    std::erase_if(phase.own, [&](const auto& one) { return !process.peaks.contains(one.first); });
  }
  if (process.step_count() > most_steps_) Abridge(process, retention_);
  return {std::move(process), std::move(own), std::move(launches_), std::move(nvtx_names_)};
}

}  // namespace truepeak
