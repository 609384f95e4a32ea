#pragma once

#include <string>
#include <vector>

#include "tools/doctor/finding.h"

// These load and call NVIDIA's libraries, so use them only in a child process. No context is made.
namespace truepeak::doctor {

// A finding about the driver, then a finding for each device.
Findings AskDriver();

Findings AskNvml();

// Describes the first of `files` that loads as a CUPTI library.
Findings AskCupti(const std::vector<std::string>& files);

}  // namespace truepeak::doctor
