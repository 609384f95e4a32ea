#pragma once

#include <cstdint>
#include <utility>

namespace truepeak {

// While it lives, it hears how far this thread has read the trace that it is working on. Work that
// makes several passes over a trace starts from 0 in each.
class ReadingListener {
 public:
  ReadingListener() : outer_(std::exchange(innermost_, this)) {}
  ReadingListener(const ReadingListener&) = delete;
  ReadingListener& operator=(const ReadingListener&) = delete;
  virtual ~ReadingListener() { innermost_ = outer_; }

  // For readers. `done` and `size` are in any one unit.
  static void Tell(uint64_t done, uint64_t size) {
    if (innermost_ == nullptr || done > size || size == 0) return;
    innermost_->OnProgress(static_cast<double>(done) / static_cast<double>(size));
  }

 private:
  virtual void OnProgress(double fraction) = 0;

  static inline thread_local ReadingListener* innermost_ = nullptr;
  ReadingListener* outer_;
};

}  // namespace truepeak
