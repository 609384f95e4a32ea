#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "analysis/job/parallel_runner.h"

namespace truepeak {

// A progress bar on stderr. It appears once a stage has taken a while, and is wiped at the end.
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

// A runner with `jobs` threads (0: one for each core), and a progress bar if stderr can show it.
ParallelRunner RunnerOf(uint32_t jobs);

}  // namespace truepeak
