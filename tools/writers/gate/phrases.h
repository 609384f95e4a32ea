#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "analysis/gate/profile.h"

// How the gate's figures are spelled, so that its outputs agree.
namespace truepeak::gate {

// To three digits: "421 MiB", "1.05 GiB".
std::string ShortSize(int64_t bytes);

// The same, with its sign.
std::string SignedSize(int64_t bytes);

// Two sizes, with as many digits as tell them apart.
std::pair<std::string, std::string> DistinctSizes(int64_t one, int64_t other);

// "280 -> 421 MiB".
std::string Movement(int64_t before, int64_t after);

// "+141 MiB (+50%)", or "-" if there is none.
std::string Difference(int64_t before, int64_t after);

// The figure's size, or "-" for null.
std::string SizeCell(const Figure* figure);

// With the worse accuracy of the two, unless that is exact. Either may be null.
std::string SeriesCell(const Subject& subject, const Figure* one, const Figure* other);

// "warm-up", "peak" or "growth/step".
std::string KindCell(const Subject& subject);

// " (rank 1, step 3)", or "". It names the phase if `subject` does not.
std::string OriginOf(const Figure& figure, const Subject& subject);

}  // namespace truepeak::gate
