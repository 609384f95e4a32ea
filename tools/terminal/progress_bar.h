#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "analysis/job/parallel_runner.h"

namespace truepeak {

// One line on the terminal that is stderr. It appears once a stage has taken a while, and is wiped
// when the stage ends.
class ProgressBar : public ProgressListener {
 public:
  void OnStageBegin(std::string_view name) override;
  void OnProgress(double fraction) override;
  void OnStageEnd() override;

 private:
  std::string stage_;
  std::chrono::steady_clock::time_point next_drawing_;
  bool drawn_ = false;
};

// With `jobs` threads, or for 0 one for each core, and a progress bar if stderr can show one.
ParallelRunner RunnerOf(uint32_t jobs);

}  // namespace truepeak
