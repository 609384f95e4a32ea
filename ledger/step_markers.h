#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "ledger/platform.h"

namespace truepeak {

enum Outside : size_t { kStartup, kBetween, kShutdown };
inline constexpr std::array<std::string_view, 3> kOutsideNames = {"startup", "between", "shutdown"};

// All that is known of a step apart from its times and its memory.
struct StepFacts {
  std::string phase;
  uint64_t index = 0;
  std::optional<uint64_t> epoch;
  trace::StepSource source = trace::EXPLICIT;
  bool partial = false;
  bool asynchronous = false;
};

std::string_view SourceName(trace::StepSource source);

// Decides which of a process's markers make steps, and numbers the steps.
class StepMarkers {
 public:
  // The end of a stretch of time: of a step, or else of time outside steps.
  struct Cut {
    std::optional<StepFacts> step;
  };

  // Nothing for a marker that is ignored.
  std::optional<Cut> Begin(const trace::StepBegin& begin);
  std::optional<Cut> End(const trace::StepEnd& end);

  // After a `normal` end of the process, a step that was only begun provisionally is no step.
  Cut Finish(bool normal);

 private:
  Cut Commit(bool partial);

  // It has no index yet.
  std::optional<StepFacts> open_;
  bool open_is_provisional_ = false;
  trace::StepSource highest_source_ = trace::STEP_SOURCE_UNSPECIFIED;
  std::map<std::string, uint64_t> steps_in_phase_;
};

}  // namespace truepeak
