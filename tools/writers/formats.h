#pragma once

#include <ostream>
#include <string>

#include "analysis/model/report.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

void WriteText(const Document& document, std::ostream& out);
void WriteMarkdown(const Document& document, std::ostream& out);
void WriteJson(const Report& report, bool with_steps, std::ostream& out);
// With the automatic unit, sizes are in bytes.
void WriteCsv(const Report& report, Unit unit, std::ostream& out);
// Every event of a trace, as a line of JSON. Adds to `warnings` what is wrong with the trace.
void WriteDump(const TraceFile& file, std::vector<Warning>& warnings, std::ostream& out);

}  // namespace truepeak
