#pragma once

#include "tools/html/encoding.h"
#include "tools/html/html.h"

namespace truepeak::html {

// All that the page's scripts draw from, within a fixed size however long or wide the job is.
Json PageData(const Report& report, Symbols& symbols, const HtmlOptions& options);

}  // namespace truepeak::html
