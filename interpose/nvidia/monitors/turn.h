#pragma once

#include <atomic>
#include <cstdint>

#include "interpose/recorder/recorder.h"
#include "interpose/runtime/thread_state.h"

namespace truepeak::monitors {

// Guards a monitor's state and its library.
struct Turnstile {
  std::atomic<bool> taken;
  // The recording that first went through.
  std::atomic<uint32_t> generation;
};

// The right to call a monitor's library. Nobody waits for it, so it cannot deadlock. It is refused
// inside another hook, and in a forked child, where NVIDIA's libraries cannot be used again.
class Turn {
 public:
  explicit Turn(Turnstile& turnstile) {
    const uint32_t generation = recorder::state.generation;
    const ThreadState& thread = thread_state;
    if (generation == 0 || thread.busy || thread.internal) return;
    uint32_t first = 0;
    if (!turnstile.generation.compare_exchange_strong(first, generation) && first != generation) {
      return;
    }
    if (!turnstile.taken.exchange(true)) turnstile_ = &turnstile;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (turnstile_ != nullptr) turnstile_->taken = false;
  }

  explicit operator bool() const { return turnstile_ != nullptr; }

 private:
  Turnstile* turnstile_ = nullptr;
};

}  // namespace truepeak::monitors
