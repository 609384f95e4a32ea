#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/gate/changes.h"
#include "tools/writers/document.h"

namespace truepeak::gate {

struct Comparison {
  std::vector<Change> changes;
  // False if either run failed, lost events or is still running.
  bool complete = true;
  // Why a run is incomplete, and the other ways in which the two sides are not alike.
  std::vector<std::string> notes;
};

// A table of all figures, then up to `most_lines` lines for each figure that changed noticeably.
Document ComparisonDocument(const Comparison& comparison, size_t most_lines);

std::string ComparisonJson(const Comparison& comparison);

}  // namespace truepeak::gate
