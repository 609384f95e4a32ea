#pragma once

#include <bit>
#include <cstdint>

#include "interpose/stacks/definitions.h"
#include "interpose/stacks/libunwind.h"

// What is known of a return address. It is cached until a library is unloaded.
namespace truepeak::stacks {

struct ReturnAddress {
  enum Owner : uint8_t { kProgram, kRecorder, kPythonInterpreter, kXla };

  CallId call;
  // An UnwindRule, packed so that all fits in a Table's value. The offsets are in words.
  uint32_t kind : 3;
  uint32_t offset : 20;
  uint32_t frame_pointer_offset : 7;
  uint32_t owner : 2;

  UnwindRule rule() const {
    return {static_cast<UnwindRule::Kind>(kind), offset * sizeof(void*),
            frame_pointer_offset * sizeof(void*)};
  }
};

class NativeCode {
 public:
  NativeCode() : key_(Mix(KeyOfThisTrace(), unloads_.load(std::memory_order_relaxed))) {}

  // A value that changes whenever the results of At() may change: after a fork or an unload.
  uint64_t key() const { return key_; }

  ReturnAddress At(uintptr_t address) const {
    const uint64_t key = Mix(key_, address);
    const uint64_t known = table_.Get(key);
    return known != 0 ? std::bit_cast<ReturnAddress>(known) : Learn(address, key);
  }

  // Forgets all addresses if a library was unloaded, since another may take its place.
  static void AfterDlclose();

 private:
  static ReturnAddress Learn(uintptr_t address, uint64_t key);

  static inline constinit Table table_;
  static inline constinit std::atomic<uint64_t> unloads_ = 0;

  uint64_t key_;
};

}  // namespace truepeak::stacks
