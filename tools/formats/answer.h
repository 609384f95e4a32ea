#pragma once

#include <optional>

#include "analysis/statistics.h"
#include "tools/formats/document.h"
#include "tools/formats/words.h"

namespace truepeak {

// An overview's first lines: the peak, and what a reader must know before believing it.
Lines Answer(const Report& report, const std::optional<PeakLocation>& peak, Unit unit);

}  // namespace truepeak
