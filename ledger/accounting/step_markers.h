#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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
  // The shapes of the step's largest batch, for people. Empty if they are not known.
  std::string batch{};
};

std::string_view SourceName(trace::StepSource source);

// Decides which of a process's markers make steps, and numbers the steps.
class StepMarkers {
 public:
  // The end of an interval of time: of a step, or else of time outside steps.
  struct Cut {
    std::optional<StepFacts> step;
  };

  // Calls `on_cut(time_ns, cut)` for each cut that a step marker makes. A marker is ignored once a
  // source of higher priority has been seen: explicit markers beat automatic steps, for example.
  void Apply(const trace::Event& event, uint64_t time_ns, auto on_cut) {
    if (event.kind_case() == trace::Event::kStepBegin) Begin(event.step_begin(), time_ns, on_cut);
    if (event.kind_case() == trace::Event::kBatch && open_ &&
        (open_->batch.empty() || event.batch().size() > largest_batch_)) {
      largest_batch_ = event.batch().size();
      open_->batch = event.batch().shapes();
    }
    if (event.kind_case() != trace::Event::kStepEnd) return;
    if (std::optional<Cut> cut = End(event.step_end())) on_cut(time_ns, std::move(*cut));
  }

  // The last cut. After a `normal` exit, a step that was only begun provisionally is discarded.
  Cut Finish(bool normal);

 private:
  static constexpr uint64_t kMostIdleSteps = 1000;
  // Without a limit on the total, a few kilobytes of markers could claim billions of steps.
  static constexpr uint64_t kMostIdleStepsInAll = 1'000'000;

  // A CLOCK marker also makes the steps that fell due while the program had no events.
  void Begin(const trace::StepBegin& begin, uint64_t time_ns, auto& on_cut) {
    const bool was_due = begin.source() == trace::CLOCK && begin.due_ns() != 0;
    // Past the limit, one long step stands for the rest of the idle time.
    const uint64_t most = idle_steps_ < kMostIdleStepsInAll ? kMostIdleSteps : 1;
    const uint64_t missed = was_due ? std::min<uint64_t>(begin.missed(), most) : 0;
    idle_steps_ += missed;
    for (uint64_t i = 0; i <= missed; ++i) {
      const uint64_t intervals = i == missed ? begin.missed() : i;
      const uint64_t due_ns = begin.due_ns() + intervals * begin.interval_ns();
      if (std::optional<Cut> cut = BeginOne(begin)) {
        on_cut(was_due ? std::min(due_ns, time_ns) : time_ns, std::move(*cut));
      }
    }
  }

  std::optional<Cut> End(const trace::StepEnd& end);
  std::optional<Cut> BeginOne(const trace::StepBegin& begin);
  Cut Commit(bool partial);

  // The step that has begun and not ended. It gets its index when it ends.
  std::optional<StepFacts> open_;
  bool open_is_provisional_ = false;
  uint64_t largest_batch_ = 0;
  uint64_t idle_steps_ = 0;
  trace::StepSource highest_source_ = trace::STEP_SOURCE_UNSPECIFIED;
  std::map<std::string, uint64_t> steps_in_phase_;
};

}  // namespace truepeak
