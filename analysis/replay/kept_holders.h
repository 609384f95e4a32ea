#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "analysis/read/event_reader.h"
#include "ledger/model/holdings.h"

namespace truepeak {

// Finds in a summary trace who held the memory at a level. The trace has holders for some levels
// only, and may give them much later, when the level has turned out to be one of the highest.
class KeptHolders {
 public:
  // Call with each event of the stream kSummaryStream, in order.
  void Apply(const Event& event) {
    if (event.kind != trace::LEVEL) return ApplyOther(event);
    const Event::Summary level = event.summary();
    if (level.series && level.detail == 0) ++GrownTo(*level.series, counts_).levels;
  }

  // Asks who holds the series' latest level. Until the trace tells, `answer` has the single holder
  // kHoldersNotKept. A later Apply may fill `answer` in, so it must not move.
  void Ask(Series series, int64_t bytes, std::vector<Holding>& answer);

  bool has_questions() const { return !questions_.empty(); }

 private:
  struct Count {
    uint64_t levels = 0;
    // The number of the level that `holdings_` describe, counting from 1; or 0.
    uint64_t kept_level = 0;
  };

  void ApplyOther(const Event& event);
  void Answer(Series series, std::vector<Holding>& answer) const;

  Holdings holdings_;
  // By series.
  std::vector<Count> counts_;
  // The unanswered calls of Ask, by series and number of the level.
  std::multimap<std::pair<Series, uint64_t>, std::vector<Holding>*> questions_;
};

}  // namespace truepeak
