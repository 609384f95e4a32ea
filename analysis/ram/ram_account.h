#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "analysis/explain/choice.h"
#include "analysis/ram/ram_parts.h"

namespace truepeak {

// What is known of malloc's free space, beyond its size and its lines.
struct MallocFacts {
  int64_t glibc_bytes = 0;
  int64_t in_thread_arenas_bytes = 0;

  void Add(const trace::RamCensus& census);
};

// What the RAM of a process, or of one host's processes, was used for at its peak.
struct RamAccount {
  // The process; or for a job total, the host's process with the highest peak.
  PeakLocation place;
  // Owns `place.step` for a job total, whose peak may be in a step that the report has left out.
  std::shared_ptr<const Step> step_of_total;
  bool is_job_total = false;
  size_t process_count = 0;
  int64_t bytes = 0;
  // Those that are in RAM add up to `bytes`.
  RamParts parts;
  MallocFacts malloc;
  // The writable shared mappings whose pages no process had touched through its own mapping.
  int64_t unseen_shared_bytes = 0;

  std::string name() const;
};

// Whether a --series names host.ram or job.host.ram.
bool IsRamSeries(const std::string& name);

// The account of the peak that `choice` names, whose series must be one of those two. A job total
// with a step is the total's peak during that step.
absl::StatusOr<RamAccount> ChooseRamAccount(const Choice& choice, RamReader& reader,
                                            const ParallelRunner& runner = {});

// How much of the heap was untouched, if that is so much that host.heap misleads. Otherwise 0.
int64_t NotableUntouchedBytes(const ProcessReport& process);

// Whether the series of blocks give a wrong idea of the job's RAM, so that its account is needed.
// It reads no trace.
bool RamNeedsAnAccount(const Report& report);

}  // namespace truepeak
