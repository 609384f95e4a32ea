#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/aggregate/cupti_check.h"
#include "analysis/aggregate/nvtx_names.h"
#include "analysis/aggregate/scope_peaks.h"
#include "analysis/aggregate/step_peaks.h"
#include "analysis/aggregate/step_retention.h"
#include "analysis/job/job_totals.h"
#include "analysis/job/launches.h"
#include "analysis/model/report.h"
#include "analysis/read/event_reader.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak {

// All that one trace comes to, before it is set beside the others.
struct ProcessResult {
  // It has no rank and no role yet.
  ProcessReport report;
  std::vector<Warning> warnings;
  Launches launches;
  NvtxNames nvtx_names;
};

// Replays one trace through the aggregators, some events at a call. It shares nothing with others.
class ProcessAnalysis {
 public:
  // `file` must outlive it. It is abridged if it has more than `most_steps`.
  explicit ProcessAnalysis(const TraceFile& file, StepRetentionPolicy retention = {},
                           uint64_t most_steps = UINT64_MAX);

  // When its next event is, or else when its memory leaves the job's total.
  uint64_t next_ns() const;

  // How many of the file's records it has come to.
  uint64_t records_read() const { return reader_.records_read(); }

  // Replays some thousands of events. True once there are no more.
  bool RunSome();

  // Call it once, when there are no more.
  ProcessResult Finish();

  // What it has done to the job's totals since the last call.
  JobTotals::Batch TakeBatch() { return member_.TakeBatch(); }

 private:
  void ApplyDetail(uint64_t time_ns, const trace::Event& event);
  bool HasRoomForSteps();
  ProcessEnd HowItEnded() const;
  uint64_t EndNs() const;

  const TraceFile& file_;
  const StepRetentionPolicy retention_;
  const uint64_t most_steps_;
  Launches launches_;
  NvtxNames nvtx_names_;
  EventReader reader_;
  const Event* next_;
  uint64_t last_event_ns_;
  StepPeaks steps_;
  bool lacks_steps_ = false;
  JobTotals::Member member_;
  ScopePeaks scopes_;
  MemoryReplay memory_;
  CuptiCheck cupti_;
  std::map<uint32_t, Device> devices_;
  std::vector<Warning> notices_;
  std::optional<SummaryFacts> summary_;
};

}  // namespace truepeak
