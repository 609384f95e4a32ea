#pragma once

#include "analysis/crew.h"
#include "analysis/report.h"

namespace truepeak {

// Measures again each series whose level scatters from step to step, as when the last batch is
// still live at a step's end and batches have random sizes. This time it leaves out the holders
// that only go up and down, and takes the net rise of all the others:
//
//   MiB at the end of each step
//   the batch   8 14  9 15 10 12
//   a leak      1  2  3  4  5  6
//   the series  9 16 12 19 15 18     too scattered to tell; without the batch, 1 a step
//
// A process that has such a series is replayed once more.
void AddHiddenGrowth(Report& report, const Crew& crew);

}  // namespace truepeak
