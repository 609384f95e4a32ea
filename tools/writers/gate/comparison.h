#pragma once

#include <cstddef>
#include <optional>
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
  // kLine, kLayer or kRole. If it is not set, changes are listed by line, except that text goes by
  // layer where the line that changed most runs a whole model.
  std::optional<Grouping> grouping;
};

// A table of all figures, then up to `most_lines` rows for each figure that changed noticeably.
Document ComparisonDocument(const Comparison& comparison, size_t most_lines);

std::string ComparisonJson(const Comparison& comparison);

}  // namespace truepeak::gate
