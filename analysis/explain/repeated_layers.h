#pragma once

#include <vector>

#include "analysis/explain/attribution.h"

namespace truepeak {

// A deep model spreads one line's memory over many like layers, and none of them would stand out.
// This joins the holders by line whose layers differ only in their numbers, and that hold about the
// same: `blocks.*.attn`. The result is in no order.
std::vector<Holder> JoinRepeatedLayers(std::vector<Holder> holders);

}  // namespace truepeak
