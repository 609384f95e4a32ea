#pragma once

#include "analysis/explain/out_of_memory.h"
#include "tools/html/encoding.h"
#include "tools/html/holder_table.h"

namespace truepeak::html {

// What was asked for when memory ran out, what was live, and a map of the pool's slabs. The budget
// includes what is added to `table`.
Json FailureFor(const OutOfMemory& failure, HolderTable& table, size_t budget_bytes);

}  // namespace truepeak::html
