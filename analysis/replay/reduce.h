#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "analysis/model/report.h"

namespace truepeak {

// Makes a summary trace of a process's trace, with the same steps, figures, losses and warnings,
// and gives it to `write` a frame at a time. `process` must belong to `report`, and have ended.
absl::Status ReduceTrace(const Report& report, const ProcessReport& process,
                         absl::FunctionRef<absl::Status(std::string_view frame)> write);

}  // namespace truepeak
