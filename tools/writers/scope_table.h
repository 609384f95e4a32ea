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
  // Empty if it is that of the row before.
  std::string scope;
  std::string series;
  std::optional<int64_t> current;
  int64_t peak = 0;
};

// Each scope's part of the series that are `shown`, and then the devices' contexts. None for a
// process without scopes. Past `max_scopes`, those of the program with the lowest peaks are left
// out.
std::vector<ScopeRow> ScopeRows(const ProcessReport& process, const std::vector<Series>& shown,
                                size_t max_scopes);

Table ScopeTable(const std::vector<ScopeRow>& rows, Unit unit);

}  // namespace truepeak
