#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

#include "interpose/arch/clock.h"
#include "interpose/runtime/scratch_stack.h"

namespace truepeak {

struct ProcessIdentity {
  pid_t pid;
  // The recorded process that this one is a copy of, or 0.
  pid_t forked_from;
  uint32_t sequence;
  uint64_t trace_id;
  ClockPair start;
};

// Builds the trace's Process message in `scratch`, whose paths must already be this process's.
std::string_view DescribeProcess(const ProcessIdentity& identity, ScratchStack& scratch);

}  // namespace truepeak
