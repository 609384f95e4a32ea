#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "interpose/stacks/stack_memory.h"

// A cache of stack walks. A walk depends only on its start and on the stack words that it reads.
// Comparing those words is several times faster than a new walk, since no load waits for another.
//
// All threads share the cache. It takes no lock, and is safe in a signal handler and across a fork.
namespace truepeak::stacks::walk_memo {

// The words that one walk has read, in order.
class Readings {
 public:
  static constexpr size_t kCapacity = 124;
  // A reading has the word in its low kValueBits, and above them its distance from the start.
  static constexpr int kValueBits = arch::kAddressBits;

  explicit Readings(uintptr_t start) : start_(start) {}

  void Add(uintptr_t address, uintptr_t value) {
    const uintptr_t distance = (address - start_) / sizeof value;
    if (size_ == kCapacity || value == 0 || value >> kValueBits != 0 ||
        distance >> (64 - kValueBits) != 0) {
      return Spoil();
    }
    readings_[size_++] = distance << kValueBits | value;
  }

  // Keeps this walk out of the cache: the same words may not give the same walk another time.
  void Spoil() { is_spoilt_ = true; }

  bool is_spoilt() const { return is_spoilt_; }
  std::span<const uint64_t> all() const { return {readings_, size_}; }

 private:
  uintptr_t start_;
  size_t size_ = 0;
  bool is_spoilt_ = false;
  uint64_t readings_[kCapacity];
};

// Caches a walk's result. `key` must cover the walk's start, and all else that `result` depends on.
void Remember(uint64_t key, const Readings& readings, uint64_t result);

// The result of an earlier walk whose words are still there.
std::optional<uint64_t> Recall(uint64_t key, uintptr_t start, const StackMemory& stack);

}  // namespace truepeak::stacks::walk_memo
