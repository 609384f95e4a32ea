#pragma once

#include <ostream>
#include <vector>

#include "analysis/explain/attribution.h"
#include "analysis/explain/instant.h"
#include "analysis/explain/out_of_memory.h"
#include "analysis/explain/roles.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

// What `truepeak explain` says of a peak, a moment and a failure, as a document and as JSON.
namespace truepeak {

struct HolderStyle {
  Unit unit = kAutoUnit;
  size_t max_rows = 20;
};

// A snapshot, divided as the user asked and by role.
struct Breakdown {
  Breakdown(const Snapshot& snapshot, Grouping by, Attribution& attribution)
      : grouping(by),
        holders(attribution.Group(snapshot, by)),
        roles(RolesOf(snapshot, attribution)) {}

  Grouping grouping;
  std::vector<Holder> holders;
  std::vector<RoleShare> roles;
};

// Adds a holder's row, which starts with `cells`. By stack, each frame has a row, innermost first.
void AddHolderRows(std::vector<std::string> cells, const Holder& holder, Table& table);

// The number of blocks, or "-" for small blocks in a summary trace, which does not count them.
std::string BlockCount(const Holder& holder);

// The first `max_rows` holders, and one more that sums the rest.
std::vector<Holder> TopHolders(const std::vector<Holder>& holders, size_t max_rows);

Document ExplainPeak(const Report& report, const PeakLocation& peak,
                     const std::optional<Spread>& spread, const Breakdown& live,
                     const HolderStyle& style);
Document ExplainInstant(const Report& report, const Instant& instant, const Breakdown& live,
                        const HolderStyle& style);

// A line on how memory ran out, then a line for each circumstance. `asker` is the line of code that
// made the failed request, if there was a request.
std::vector<std::string> FactsOf(const Report& report, const OutOfMemory& failure,
                                 const Holder& asker, Unit unit);
// The lines of FactsOf, as an answer with its remarks.
Lines AccountOf(const Report& report, const OutOfMemory& failure, const Holder& asker, Unit unit);
// The exit report's first lines, for a process that died of a request on a device.
Lines AnswerOfOutOfMemory(const Report& report, const OutOfMemory& failure, const Holder& asker,
                          Symbols& symbols, Unit unit = kAutoUnit);
Document ExplainOutOfMemory(const Report& report, const OutOfMemory& failure, const Holder& asker,
                            const Breakdown& live, const HolderStyle& style);

void WritePeakJson(const Report& report, const PeakLocation& peak,
                   const std::optional<Spread>& spread, const Breakdown& live, std::ostream& out);
void WriteInstantJson(const Report& report, const Instant& instant, const Breakdown& live,
                      std::ostream& out);
void WriteOutOfMemoryJson(const Report& report, const OutOfMemory& failure, const Holder& asker,
                          const Breakdown& live, std::ostream& out);

}  // namespace truepeak
