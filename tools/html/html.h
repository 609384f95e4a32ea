#pragma once

#include <filesystem>
#include <ostream>
#include <vector>

#include "analysis/model/narrow.h"
#include "analysis/model/report.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/words.h"

namespace truepeak {

struct HtmlOptions {
  // The runs as the user named them, for the commands that the page suggests.
  std::vector<std::filesystem::path> runs;
  // What the report has been narrowed to.
  Selection selection;
  Unit unit = kAutoUnit;
};

// Writes a page that needs no other file. It replays the traces again, for curves and holders.
void WriteHtml(const Report& report, Symbols& symbols, const HtmlOptions& options,
               std::ostream& out);

}  // namespace truepeak
