#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/explain/attribution.h"

// What a figure is made of, by role and by layer. Under a trainer, one line of the user's holds
// nearly everything, and only this tells what has changed.
namespace truepeak::gate {

// The blocks of one role, or those of one role in one layer.
struct Part {
  Role role = Role::kUnknown;
  // Cause::PartPattern, which outlasts a change of the number of layers. Empty outside any layer.
  std::string layer{};

  auto operator<=>(const Part&) const = default;
};

using Parts = std::map<Part, int64_t>;

struct Composition {
  // These have no layer. Empty if the run has no roles.
  Parts roles;
  // Empty if the run has neither roles nor layers. A baseline keeps only the largest.
  Parts layers;
};

Composition CompositionOf(const Parts& layers);

struct PartChange {
  Part part;
  int64_t bytes_before = 0;
  int64_t bytes = 0;

  int64_t gain_bytes() const { return bytes - bytes_before; }
};

// The parts whose size changed, largest gain first.
std::vector<PartChange> CompareParts(const Parts& before, const Parts& after);

// Whether the two can be compared by layer: both have layers, and roles either in both or in
// neither.
bool AreComparable(const Composition& one, const Composition& other);

}  // namespace truepeak::gate
