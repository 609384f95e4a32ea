#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "analysis/read/event_reader.h"
#include "ledger/model/holdings.h"

namespace truepeak {

// Finds the holders of a series' level in a summary trace. The trace has holders for some levels
// only, and may record them much later, once the level has turned out to be one of the highest.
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
    // Which of the series' LEVEL records `holdings_` describes, counting from 1. 0 for none.
    uint64_t kept_level = 0;
  };

  void ApplyOther(const Event& event);
  void Answer(Series series, std::vector<Holding>& answer) const;

  Holdings holdings_;
  std::vector<Count> counts_;  // Indexed by series.
  // The unanswered calls of Ask, by series and number of the level.
  std::multimap<std::pair<Series, uint64_t>, std::vector<Holding>*> questions_;
};

}  // namespace truepeak
