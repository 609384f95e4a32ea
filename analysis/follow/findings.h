#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/aggregate/cupti_check.h"
#include "analysis/follow/gauges.h"
#include "analysis/replay/memory_replay.h"

namespace truepeak {

// All that a replay has learnt of a process, other than its live blocks. It can be copied.
class Findings {
 public:
  explicit Findings(const trace::Process& process);

  // `memory` must have gauges() as its listener.
  void Replay(const Event& event, bool is_recent, MemoryReplay& memory) {
    has_events_ = true;
    gauges_.SetRecent(is_recent);
    memory.Apply(event);
    if (event.detail != nullptr) ApplyDetail(event.time_ns, *event.detail);
  }

  // Adds to a view that has its `end`, and the warnings from elsewhere.
  void Show(ProcessView& view) const;

  Gauges& gauges() { return gauges_; }
  // Whether its last act was an exec.
  bool replaces_itself() const { return replaces_itself_; }

 private:
  void ApplyDetail(uint64_t time_ns, const trace::Event& event);
  void Warn(Warning warning);
  void Qualify(ProcessView& view) const;

  uint32_t pid_;
  Gauges gauges_;
  CuptiCheck cupti_;
  std::map<uint32_t, Device> devices_;
  std::vector<Warning> notices_;
  std::optional<SummaryFacts> summary_;
  bool has_events_ = false;
  bool replaces_itself_ = false;
};

}  // namespace truepeak
