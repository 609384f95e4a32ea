#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "interpose/recorder/event_writer.h"
#include "ledger/model/stack_id.h"

// The stack of an allocation. Take it before the lease that records the allocation. Like a lease,
// it keeps errno and is safe in a signal handler; it waits only for another thread's first look at
// an address.
namespace truepeak::stacks {

using truepeak::StackId;

// Call it once, at load.
void Start();

// 0 if none is wanted.
StackId Capture();

// For a block that serves all scopes, whichever it is allocated in.
StackId CaptureAsShared();

// No host block below this has a stack. It is 0 until the settings have been read.
inline constinit std::atomic<size_t> least_host_bytes = 0;

inline bool MayWantHostBlock(size_t size_bytes) {
  return size_bytes >= least_host_bytes.load(std::memory_order_relaxed);
}

StackId CaptureForHostBlock(size_t size_bytes);

// Only the scopes, Python frames and layers, and then the operation if there is one.
StackId CaptureWithoutNativeFrames(std::string_view operation = "");

inline void RecordWithStack(const Event& event) {
  const StackId stack = Capture();
  EventWriter().AddStack(stack).Add(event);
}

}  // namespace truepeak::stacks
