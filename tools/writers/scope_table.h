#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/model/report.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

struct ScopeRow {
  // Empty if the scope is the same as in the row before.
  std::string scope;
  std::string series;
  std::optional<int64_t> current;
  int64_t peak = 0;
};

// Each scope's part of the `shown` series, then the devices' contexts. Empty for a process without
// scopes. Of the program's own scopes, only the `max_scopes` with the highest peaks are listed.
std::vector<ScopeRow> ScopeRows(const ProcessReport& process, const std::vector<Series>& shown,
                                size_t max_scopes);

Table ScopeTable(const std::vector<ScopeRow>& rows, Unit unit);

}  // namespace truepeak
