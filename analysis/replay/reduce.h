#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "analysis/model/report.h"

namespace truepeak {

// Makes a summary of a process's trace, and gives it to `write` a frame at a time. It reports the
// same steps, figures, losses and warnings. `process` is one of those of `report`, and has ended.
absl::Status ReduceTrace(const Report& report, const ProcessReport& process,
                         absl::FunctionRef<absl::Status(std::string_view frame)> write);

}  // namespace truepeak
