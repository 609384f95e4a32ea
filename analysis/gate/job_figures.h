#pragma once

#include <optional>
#include <string>

#include "analysis/gate/profile.h"

namespace truepeak::gate {

// The figure of a job total such as "job.host.heap", on the fullest host or card. Compilers are
// left out, since they run only while a cache is cold. Nothing if the series was not measured.
std::optional<Figure> MeasureJobTotal(const Report& report, const std::string& name);

}  // namespace truepeak::gate
