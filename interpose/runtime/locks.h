#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "base/sys.h"
#include "interpose/arch/cpu.h"
#include "interpose/recorder/recorder.h"
#include "interpose/runtime/thread_state.h"

// Locks for rare paths. Neither allocates, and neither can be left held by a fork.
//
// malloc can reach two SpinLocks: the live ledger's (accounting/queue.cc) and libunwind's
// (stacks/libunwind.cc). Neither can deadlock: each is held only on a scratch stack, with signals
// blocked, by code that takes no other lock and calls nothing of the program's.
namespace truepeak {

class SpinLock {
 public:
  void lock() {
    // The lock holds a pid, so a forked child finds free a lock that its parent's thread held.
    recorder::EnsureStarted();
    const pid_t self = recorder::state.pid;
    for (int attempt = 0; holder_.exchange(self, std::memory_order_acquire) == self; ++attempt) {
      attempt < 200 ? arch::PauseInSpinLoop() : sys::Pause();
    }
  }

  // Unlike lock(), try_lock() and is_held() need the recorder to have started in this process.
  bool try_lock() { return holder_.exchange(recorder::state.pid) != recorder::state.pid; }
  bool is_held() const { return holder_ == recorder::state.pid; }

  void unlock() { holder_.store(-1, std::memory_order_release); }

 private:
  std::atomic<pid_t> holder_ = -1;
};

// Keeps short calls into the program's code in order. A long call may itself be waiting for another
// thread, so after 2 ms a waiter takes the lock from its holder.
class ImpatientLock {
 public:
  void lock() {
    constexpr uint64_t kPatienceNs = 2'000'000;
    uint64_t deadline_ns = 0;
    for (int attempt = 0;; ++attempt) {
      const ThreadState* nobody = nullptr;
      if (holder_.compare_exchange_weak(nobody, &thread_state)) return;
      if (attempt < 200) {
        arch::PauseInSpinLoop();
        continue;
      }
      if (deadline_ns == 0) deadline_ns = ClockNs() + kPatienceNs;
      if (ClockNs() > deadline_ns) break;
      sys::Call(SYS_sched_yield);
    }
    holder_ = &thread_state;
  }

  void unlock() {
    const ThreadState* self = &thread_state;
    holder_.compare_exchange_strong(self, nullptr);
  }

 private:
  std::atomic<const ThreadState*> holder_ = nullptr;
};

}  // namespace truepeak
