#pragma once

#include <cstdint>
#include <vector>

#include "analysis/gate/profile.h"

namespace truepeak::gate {

// A figure in two profiles, which must outlive it. One of the two may be null.
struct Change {
  Subject subject;
  const Figure* before = nullptr;
  const Figure* after = nullptr;
  // Whether both have lines, and those of the same blocks.
  bool has_lines = false;
  // Those that changed, the largest gain first. A line that only moved is not among them, nor one
  // that a baseline may have left out for being small.
  std::vector<LineChange> lines;
};

// One for each figure that either has, in reading order. Those that say nothing on either side,
// such as the pinned memory of a job that has none, are left out.
std::vector<Change> Compare(const Profile& before, const Profile& after);

// Whether one waited for queued work and the other did not, which changes what is live at once.
bool DifferInStepSync(const Profile& one, const Profile& other);

}  // namespace truepeak::gate
