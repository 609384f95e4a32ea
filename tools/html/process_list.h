#pragma once

#include <vector>

#include "analysis/model/report.h"

namespace truepeak::html {

struct ListedProcess {
  const ProcessReport* process = nullptr;
  // Whether it gets charts and holders, or only its row.
  bool detailed = false;
};

struct ProcessList {
  // In display order, with workers after the process that they work for.
  std::vector<ListedProcess> listed;
  // Those without a row.
  size_t helpers = 0;
  size_t smaller_ones = 0;
};

// In a large job, those with the lowest peaks lose first their detail and then their row, workers
// before main processes. `featured` never does.
ProcessList ListProcesses(const Report& report, const ProcessReport* featured);

}  // namespace truepeak::html
