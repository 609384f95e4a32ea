#include "analysis/gate/composition.h"

#include <algorithm>

namespace truepeak::gate {

Composition CompositionOf(const Parts& layers) {
  // Without labels, a few blocks still have a role by their stack. That is not worth comparing.
  const bool has_roles = std::ranges::none_of(
      layers, [](const auto& entry) { return entry.first.role == Role::kUnknown; });
  const bool has_layers =
      std::ranges::any_of(layers, [](const auto& entry) { return !entry.first.layer.empty(); });
  Composition composition;
  for (const auto& [part, bytes] : layers) {
    if (has_roles) composition.roles[{part.role}] += bytes;
    if (has_roles || has_layers) {
      composition.layers[{has_roles ? part.role : Role::kUnknown, part.layer}] += bytes;
    }
  }
  return composition;
}

std::vector<PartChange> CompareParts(const Parts& before, const Parts& after) {
  std::map<Part, PartChange> all;
  for (const auto& [part, bytes] : before) all[part].bytes_before = bytes;
  for (const auto& [part, bytes] : after) all[part].bytes = bytes;
  std::vector<PartChange> changes;
  for (const auto& [part, change] : all) {
    if (change.gain_bytes() != 0) changes.push_back({part, change.bytes_before, change.bytes});
  }
  std::ranges::stable_sort(changes, std::greater(), &PartChange::gain_bytes);
  return changes;
}

bool AreComparable(const Composition& one, const Composition& other) {
  return !one.layers.empty() && !other.layers.empty() && one.roles.empty() == other.roles.empty();
}

}  // namespace truepeak::gate
