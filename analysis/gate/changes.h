#pragma once

#include <cstdint>
#include <vector>

#include "analysis/gate/profile.h"

namespace truepeak::gate {

// One figure in two profiles, which must outlive the Change. `before` or `after` may be null.
struct Change {
  Subject subject;
  const Figure* before = nullptr;
  const Figure* after = nullptr;
  // Whether lines can be compared: both figures have them, recorded with the same --stacks.
  bool has_lines = false;
  // The source lines whose size changed, largest gain first. Lines too small to list are omitted.
  std::vector<LineChange> lines;
  // Whether each side is a baseline, which lists only the largest lines and layers.
  bool before_is_stored = false;
  bool after_is_stored = false;
};

// A Change for each figure of either profile, in output order. Side series and workers are left out
// if both profiles have next to none of that memory, as for the pinned memory of most jobs.
std::vector<Change> Compare(const Profile& before, const Profile& after);

// The roles whose size changed, largest gain first. Nothing unless both sides have roles.
std::optional<std::vector<PartChange>> CompareRoles(const Change& change);

// The same for the layers. Layers too small for a baseline to list are omitted.
std::optional<std::vector<PartChange>> CompareLayers(const Change& change);

// Whether only one run waited for queued work at step ends, which changes what is live at once.
bool DifferInStepSync(const Profile& one, const Profile& other);

}  // namespace truepeak::gate
