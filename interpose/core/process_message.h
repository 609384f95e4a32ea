#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

#include "interpose/core/clock.h"
#include "interpose/core/workspace.h"

namespace truepeak {

struct ProcessIdentity {
  pid_t pid;
  // The recorded process that this one is a copy of, or 0.
  pid_t forked_from;
  uint32_t sequence;
  uint64_t trace_id;
  ClockPair start;
};

// Builds the trace's Process message in `workspace`, whose paths must already be this process's.
std::string_view DescribeProcess(const ProcessIdentity& identity, Workspace& workspace);

}  // namespace truepeak
