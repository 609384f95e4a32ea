#pragma once

#include <string>
#include <vector>

#include "tools/doctor/finding.h"

// Loads NVIDIA's libraries and calls them, so it is for a child process only. No context is made.
namespace truepeak::doctor {

// The driver's finding, then one for each device.
Findings AskDriver();

Findings AskNvml();

// Tries each of `files` in turn.
Findings AskCupti(const std::vector<std::string>& files);

}  // namespace truepeak::doctor
