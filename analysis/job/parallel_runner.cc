#include "analysis/job/parallel_runner.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "analysis/read/reading_listener.h"

namespace truepeak {
namespace {

// One call of the work of ForEach, which is as far as the trace that it reads.
class Task final : public ReadingListener {
 public:
  static constexpr int64_t kSize = 1000;

  explicit Task(Stage& stage) : stage_(stage) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() override { OnProgress(1); }

 private:
  void OnProgress(double fraction) override {
    const auto done = static_cast<int64_t>(fraction * kSize);
    if (done != done_) stage_.Advance(done - std::exchange(done_, done));
  }

  Stage& stage_;
  int64_t done_ = 0;
};

}  // namespace

size_t UsableCores() {
  constexpr size_t kMostThreads = 16;
  // Slurm and taskset leave a process fewer cores than the machine has.
  cpu_set_t cores;
  const size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0
                           ? CPU_COUNT(&cores)
                           : std::thread::hardware_concurrency();
  return std::clamp<size_t>(count, 1, kMostThreads);
}

void ParallelRunner::RunOnAll(size_t useful_threads, const std::function<void()>& work) const {
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min(threads, useful_threads)) others.emplace_back(work);
  } catch (const std::system_error&) {
    // A limit on processes refused a thread. The threads that did start do all the work.
  }
  work();
}

void ParallelRunner::ForEach(std::string_view stage, size_t count,
                             const std::function<void(size_t)>& work) const {
  Stage progress(*this, stage, count * Task::kSize);
  std::atomic<size_t> next = 0;
  RunOnAll(count, [&] {
    for (size_t i = next++; i < count; i = next++) {
      Task task(progress);
      work(i);
    }
  });
}

Stage::Stage(const ParallelRunner& runner, std::string_view name, uint64_t size)
    : listener_(runner.listener), size_(std::max<uint64_t>(size, 1)) {
  if (listener_ != nullptr) listener_->OnStageBegin(name);
}

Stage::~Stage() {
  if (listener_ != nullptr) listener_->OnStageEnd();
}

void Stage::Advance(int64_t amount) {
  if (listener_ == nullptr) return;
  const std::lock_guard lock(mutex_);
  done_ = std::min(done_ + amount, size_);
  listener_->OnProgress(static_cast<double>(done_) / static_cast<double>(size_));
}

}  // namespace truepeak
