#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace truepeak {

// What a pool's block is for. The numbers and their order are those of Role in trace.proto.
enum class Role : uint8_t {
  kUnknown,
  kTemporaries,
  kOther,
  kActivations,
  kInputs,
  kWorkspace,
  kKvCache,
  kOptimizerState,
  kBuffers,
  kParameters,
  kCommunication,
  kGradients,
};

// As in JSON, by number. Users are shown an unknown role as `other`.
inline constexpr std::array<std::string_view, 12> kRoleNames = {
    "other",    "temporaries",     "other",   "activations", "inputs",        "workspace",
    "kv_cache", "optimizer_state", "buffers", "parameters",  "communication", "gradients"};

constexpr std::string_view RoleName(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// For a number from a trace. A role that only a later truepeak knows is kOther.
constexpr Role RoleNumbered(uint64_t number) {
  return number < kRoleNames.size() ? static_cast<Role>(number) : Role::kOther;
}

}  // namespace truepeak
