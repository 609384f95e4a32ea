#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>

namespace truepeak {

// Receives progress reports. Calls come from any thread, but one at a time. Stages do not nest.
class ProgressListener {
 public:
  virtual ~ProgressListener() = default;

  virtual void OnStageBegin(std::string_view name) = 0;
  // `fraction` runs from 0 to 1 in each stage.
  virtual void OnProgress(double fraction) = 0;
  virtual void OnStageEnd() = 0;
};

// The number of cores that this process may use, up to 16: more threads would only take memory.
size_t UsableCores();

// Shares work among threads, and reports its progress. No result depends on the number of threads.
struct ParallelRunner {
  size_t threads = UsableCores();
  ProgressListener* listener = nullptr;

  // Runs `work` on each thread, the caller's among them, but on no more than `useful_threads`.
  void RunOnAll(size_t useful_threads, const std::function<void()>& work) const;

  // Calls `work` for each number below `count`, in any order, as a Stage named `stage`.
  void ForEach(std::string_view stage, size_t count, const std::function<void(size_t)>& work) const;

  // Calls `work` once, on the caller's thread, as a Stage named `stage`.
  void RunAsStage(std::string_view stage, const std::function<void()>& work) const {
    ForEach(stage, 1, [&](size_t /*number*/) { work(); });
  }
};

// Reports the progress of a part of the work whose size is known. The stage ends with this object.
class Stage {
 public:
  Stage(const ParallelRunner& runner, std::string_view name, uint64_t size);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  // May be called from any thread.
  void Advance(int64_t amount);

 private:
  ProgressListener* listener_;
  uint64_t size_;
  std::mutex mutex_;
  uint64_t done_ = 0;
};

}  // namespace truepeak
