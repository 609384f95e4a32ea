#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/cupti_check.h"
#include "analysis/event_reader.h"
#include "analysis/job_totals.h"
#include "analysis/launches.h"
#include "analysis/memory_replay.h"
#include "analysis/nvtx_names.h"
#include "analysis/report.h"
#include "analysis/scope_peaks.h"
#include "analysis/step_peaks.h"

namespace truepeak {

// Replays one trace through the aggregators, a stretch of time at a call, so that the processes of
// a host can be interleaved.
class ProcessAnalysis {
 public:
  // The arguments must outlive it.
  ProcessAnalysis(const TraceFile& file, Launches& launches, JobTotals& totals,
                  NvtxNames& nvtx_names);

  // When its next event is, or else when its memory leaves the job's total.
  uint64_t next_ns() const;

  // Replays up to and including `limit_ns`. True once the process is over.
  bool RunUntil(uint64_t limit_ns);

  // Call it once, when the process is over.
  ProcessReport Finish(std::vector<Warning>& warnings);

 private:
  void ApplyDetail(uint64_t time_ns, const trace::Event& event);
  ProcessEnd HowItEnded() const;
  uint64_t EndNs() const;

  const TraceFile& file_;
  Launches& launches_;
  NvtxNames& nvtx_names_;
  EventReader reader_;
  const Event* next_;
  uint64_t last_event_ns_;
  StepPeaks steps_;
  JobTotals::Member member_;
  ScopePeaks scopes_;
  MemoryReplay memory_;
  CuptiCheck cupti_;
  std::map<uint32_t, Device> devices_;
  std::vector<Warning> notices_;
};

}  // namespace truepeak
