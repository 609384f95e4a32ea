#pragma once

#include <string>

#include "analysis/model/report.h"

// What the exports call things. The text is not yet Printable.
namespace truepeak {

// "rank 3: python train.py (pid 100) on node1".
std::string ProcessName(const ProcessReport& process);

// " (partial)", " (asynchronous)", " (partial, asynchronous)" or nothing.
std::string StepMarks(bool partial, bool asynchronous);

// "train step 3", with its marks.
std::string StepName(const Step& step);

}  // namespace truepeak
