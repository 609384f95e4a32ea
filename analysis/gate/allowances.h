#pragma once

#include <cstdint>

#include "analysis/gate/profile.h"

// How far a figure may rise by default: as far as it differs between runs of the same code.
namespace truepeak::gate {

int64_t ShareOf(int64_t bytes, double percent);

// How far the baseline's figure `before` may rise. `now` is the same figure in the `run`.
int64_t DefaultAllowance(const Figure& before, const Profile& baseline, const Figure& now,
                         const Profile& run);

// How far a side series may rise, and so may a kind of memory that the baseline's job did not have.
int64_t SideAllowanceBytes(const Profile& baseline);

// Whether the figure is of a side series, or is the 0 of a baseline that had no workers. A
// percentage of such a figure says nothing of its noise.
bool IsSideFigure(const Figure& figure, const Profile& baseline);

// Whether the figure differed so much between the baseline's runs that a small regression passes.
bool IsNoisy(const Figure& figure, const Profile& baseline);

}  // namespace truepeak::gate
