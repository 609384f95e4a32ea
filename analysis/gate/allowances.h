#pragma once

#include <cstdint>

#include "analysis/gate/profile.h"

// How far a figure may rise by default: as far as it differs between runs of the same code.
namespace truepeak::gate {

int64_t ShareOf(int64_t bytes, double percent);

// How far the baseline's figure `before` may rise. `now` is the same figure in `run`.
int64_t DefaultAllowance(const Figure& before, const Profile& baseline, const Figure& now,
                         const Profile& run);

// How far a side series (see SideSeries) may rise, or a kind of memory that the baseline lacks.
int64_t SideAllowanceBytes(const Profile& baseline);

// Whether the figure belongs to a side series, or is the workers' peak of 0 in a baseline without
// workers. The noise of such a figure is not proportional to its size.
bool IsSideFigure(const Figure& figure, const Profile& baseline);

// Whether the figure differed so much between the baseline's runs that a small regression passes.
bool IsNoisy(const Figure& figure, const Profile& baseline);

}  // namespace truepeak::gate
