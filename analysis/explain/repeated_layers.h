#pragma once

#include <vector>

#include "analysis/explain/attribution.h"

namespace truepeak {

// The label and cause that `holder` shares with the layers that differ only in their numbers.
Holder PatternOf(const Holder& holder);

// A deep model spreads one line's memory over many similar layers, so that none would stand out.
// This joins holders of one role and about the same size, whose layers are of one class and differ
// only in their numbers, into one such as `blocks.*.attn`. The result is unsorted.
std::vector<Holder> JoinRepeatedLayers(std::vector<Holder> holders);

}  // namespace truepeak
