#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/gate/changes.h"
#include "tools/writers/document.h"

namespace truepeak::gate {

// The result of `diff`.
struct Comparison {
  std::vector<Change> changes;
  // False if either run has flaws.
  bool complete = true;
  // Those flaws, and the other reasons why the two are not alike.
  std::vector<std::string> notes;
};

// Every figure, then up to `most_lines` lines for each that changed noticeably.
Document ComparisonDocument(const Comparison& comparison, size_t most_lines);

std::string ComparisonJson(const Comparison& comparison);

}  // namespace truepeak::gate
