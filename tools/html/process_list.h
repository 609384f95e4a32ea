#pragma once

#include <vector>

#include "analysis/model/report.h"

namespace truepeak::html {

struct ListedProcess {
  const ProcessReport* process = nullptr;
  // Whether the process gets charts and holders, or only its row in the table.
  bool detailed = false;
};

struct ProcessList {
  // In display order, with workers after the process that they work for.
  std::vector<ListedProcess> listed;
  // How many processes have no row: helpers, and the smallest processes of a large job.
  size_t helpers = 0;
  size_t smaller_ones = 0;
};

// Chooses the processes for the page. In a large job, the smallest lose their charts and then their
// rows, workers before main processes. `featured` always keeps both.
ProcessList ListProcesses(const Report& report, const ProcessReport* featured);

}  // namespace truepeak::html
