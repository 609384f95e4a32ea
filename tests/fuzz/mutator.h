#pragma once

#include <cstdint>

#include "tests/fuzz/run.pb.h"

// Mutations that know the schema, by reflection, so a new event or field is fuzzed without a change
// here. Debian has no libprotobuf-mutator.
namespace truepeak::fuzz {

// Makes up to 16 random changes.
void Mutate(Run& run, uint32_t seed);

// Adds some consecutive rows of `other`, or a whole trace of it.
void CrossOver(Run& run, const Run& other, uint32_t seed);

}  // namespace truepeak::fuzz
