#pragma once

#include <cstdint>

#include "analysis/gate/profile.h"

// How far a figure may rise by default: as far as it differs between runs of the same code.
namespace truepeak::gate {

int64_t ShareOf(int64_t bytes, double percent);

// For the baseline's figure `before`, and the same figure `now` of the run.
int64_t DefaultAllowance(const Figure& before, const Profile& baseline, const Figure& now,
                         const Profile& run);

// How much of a kind of memory that the baseline lacks, or has only on the side, is a regression.
int64_t SideAllowanceBytes(const Profile& baseline);

// Whether it is of a side series, or stands for workers that the baseline did not have. A share of
// such a figure says nothing of its noise.
bool IsSideFigure(const Figure& figure, const Profile& baseline);

// Whether its runs differed so much that a small regression would pass.
bool IsNoisy(const Figure& figure, const Profile& baseline);

}  // namespace truepeak::gate
