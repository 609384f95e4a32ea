#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "analysis/gate/profile.h"

// How the gate's figures are spelled, so that its outputs agree.
namespace truepeak::gate {

// To three digits: "421 MiB", "1.05 GiB".
std::string ShortSize(int64_t bytes);

// Like ShortSize, with a sign: "+421 MiB".
std::string SignedSize(int64_t bytes);

// Formats two sizes, with enough digits to show that they differ.
std::pair<std::string, std::string> DistinctSizes(int64_t one, int64_t other);

// "280 -> 421 MiB".
std::string Movement(int64_t before, int64_t after);

// "+141 MiB (+50.4%)", or "-" if the sizes are equal.
std::string Difference(int64_t before, int64_t after);

// The figure's size, or "-" for null.
std::string SizeCell(const Figure* figure);

// The series' name, with the worse accuracy of the figures unless it is exact. Either may be null.
std::string SeriesCell(const Subject& subject, const Figure* one, const Figure* other);

// "warm-up", "peak", "growth/step" or "sawtooth/step".
std::string KindCell(const Subject& subject);

// " (rank 1, step 3)", or "". The phase is included unless `subject` has that phase.
std::string OriginOf(const Figure& figure, const Subject& subject);

}  // namespace truepeak::gate
