#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "interpose/runtime/thread_state.h"

namespace truepeak {

// For calls into NVML or CUPTI, which need more memory than an InternalScope has. While an
// UnrecordedScope lives, this thread's allocations and mappings are served as usual, but not
// recorded. Frees still are, since they may be of the program's blocks.
//
// It keeps errno, and holds signals back: what their handlers allocate is the program's.
class UnrecordedScope {
 public:
  UnrecordedScope() {
    // Not a sys::SignalBlock, which also blocks libc's internal signals. A thread that NVML or
    // CUPTI starts would inherit that mask, and setuid would then wait for that thread for ever.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &signals_);
    // `busy` sends an EventWriter down its slow path, so its fast path need not test `unrecorded`.
    Set(/*unrecorded=*/true, /*busy=*/true);
  }
  UnrecordedScope(const UnrecordedScope&) = delete;
  UnrecordedScope& operator=(const UnrecordedScope&) = delete;
  ~UnrecordedScope() {
    Set(was_unrecorded_, was_busy_);
    pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
    errno = errno_;
  }

 private:
  // The fences matter: libc declares many functions `leaf`, though they call back into our malloc.
  static void Set(bool unrecorded, bool busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_state.unrecorded = unrecorded;
    thread_state.busy = busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  int errno_ = errno;
  bool was_unrecorded_ = thread_state.unrecorded;
  bool was_busy_ = thread_state.busy;
  sigset_t signals_;
};

}  // namespace truepeak
