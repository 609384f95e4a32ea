#pragma once

#include <ostream>
#include <vector>

#include "analysis/explain/attribution.h"
#include "analysis/explain/out_of_memory.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

// What `truepeak explain` says of a peak and of a failure, as a document and as JSON.
namespace truepeak {

struct HolderStyle {
  Unit unit = kAutoUnit;
  size_t max_rows = 20;
};

// One row; or by stack, one for each frame, innermost first. `cells` start the first.
void AddHolderRows(std::vector<std::string> cells, const Holder& holder, Table& table);

// "-" for the small blocks of a summary, which does not count them.
std::string BlockCount(const Holder& holder);

// The first `max_rows`, and one for all the rest.
std::vector<Holder> TopHolders(const std::vector<Holder>& holders, size_t max_rows);

Document ExplainPeak(const Report& report, const PeakLocation& peak,
                     const std::optional<Spread>& spread, const std::vector<Holder>& holders,
                     const HolderStyle& style);

// What happened, and then a line for each circumstance. `asker` is the line that made the request,
// if there was one.
std::vector<std::string> FactsOf(const Report& report, const OutOfMemory& failure,
                                 const Holder& asker, Unit unit);
// The same, laid out as an answer.
Lines AccountOf(const Report& report, const OutOfMemory& failure, const Holder& asker, Unit unit);
Document ExplainOutOfMemory(const Report& report, const OutOfMemory& failure, const Holder& asker,
                            const std::vector<Holder>& holders, const HolderStyle& style);

void WritePeakJson(const Report& report, const PeakLocation& peak,
                   const std::optional<Spread>& spread, const std::vector<Holder>& holders,
                   std::ostream& out);
void WriteOutOfMemoryJson(const Report& report, const OutOfMemory& failure, const Holder& asker,
                          const std::vector<Holder>& holders, std::ostream& out);

}  // namespace truepeak
