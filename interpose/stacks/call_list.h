#pragma once

#include <cstddef>
#include <string_view>

#include "interpose/stacks/definitions.h"
#include "proto/fields.h"

namespace truepeak::stacks {

// The placeholder for calls that are left out of a stack.
inline CallId IdOfOmission() { return IdOfCall(field::CallKind::kOmittedCalls, ""); }

// Gathers a stack's calls, innermost first. It lives on the program's stack, so must stay small.
class CallList {
 public:
  static constexpr size_t kMaxFrames = 300;

  // Callers stop adding frames at kMaxFrames, which leaves room for the labels.
  void Add(CallId call) { calls_[size_++] = call; }
  void AddLabel(uint32_t kind, std::string_view name) { Add(IdOfCall(kind, name)); }

  size_t size() const { return size_; }
  uint64_t KeyBelow(StackId parent) const { return KeyOfStack(parent, {calls_, size_}); }
  StackId Below(StackId parent) const { return IdOfStack(parent, {calls_, size_}); }

 private:
  size_t size_ = 0;
  CallId calls_[kMaxFrames + 8];
};

}  // namespace truepeak::stacks
