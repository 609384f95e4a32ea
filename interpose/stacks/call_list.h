#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "interpose/stacks/definitions.h"
#include "proto/fields.h"

namespace truepeak::stacks {

// The call that stands for missing ones.
inline CallId IdOfOmission() { return IdOfCall(field::CallKind::kOmittedCalls, ""); }

// A stack as it is gathered, from the inside out. It is small, since it lives on the program's own.
class CallList {
 public:
  static constexpr size_t kMaxFrames = 300;

  // Frames stop at that limit or sooner, which leaves room for any label.
  void Add(CallId call) { calls_[size_++] = call; }
  void AddLabel(uint32_t kind, std::string_view name) { Add(IdOfCall(kind, name)); }

  size_t size() const { return size_; }
  StackId Below(StackId parent) const { return IdOfStack(parent, {calls_, size_}); }

 private:
  size_t size_ = 0;
  CallId calls_[kMaxFrames + 8];
};

}  // namespace truepeak::stacks
