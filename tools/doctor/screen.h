#pragma once

#include <ostream>

#include "tools/doctor/finding.h"

namespace truepeak::doctor {

// The number of problems, then a row for each finding, with its remedy below it.
void WriteScreen(const Findings& findings, std::ostream& out);

}  // namespace truepeak::doctor
