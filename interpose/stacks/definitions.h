#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "interpose/recorder/recorder.h"
#include "interpose/stacks/table.h"
#include "ledger/model/stack_id.h"

// Gives ids to the parts of stacks, and writes each part to the trace when it is first seen. Two
// threads may both write the same part. Ids hold for one trace: a forked child has its own.
namespace truepeak::stacks {

using CallId = uint32_t;
using FileId = uint32_t;

// Seeds every key in the tables of ids, so that a forked child does not find its parent's entries.
inline uint64_t KeyOfThisTrace() {
  return Mix(0, recorder::state.generation.load(std::memory_order_relaxed));
}

uint64_t HashOf(std::string_view text);

// `path` ends with a NUL.
FileId IdOfFile(std::string_view path, std::string_view build_id);

// `kind` is a field::CallKind, and `position` a Python line or an address in the ELF file.
CallId IdOfCall(uint32_t kind, std::string_view name, FileId file = 0, uint64_t position = 0);

// The stack of `parent` and then `calls`, which are innermost first.
StackId IdOfStack(StackId parent, std::span<const CallId> calls);

// A hash that stands for the same stack, and needs no lookup.
uint64_t KeyOfStack(StackId parent, std::span<const CallId> calls);

// Whether ids are running out, which takes billions of different stacks.
bool IdsAreUsedUp();

}  // namespace truepeak::stacks
