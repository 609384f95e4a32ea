#pragma once

#include "analysis/explain/out_of_memory.h"
#include "tools/html/encoding.h"
#include "tools/html/html.h"

namespace truepeak::html {

// All that the page's scripts draw from, within a fixed size however long or wide the job is.
// The page opens on `failure`, unless that is null. Its snapshot is filled in, by the same replay
// that gives the curves.
Json PageData(const Report& report, OutOfMemory* failure, Symbols& symbols,
              const HtmlOptions& options);

}  // namespace truepeak::html
