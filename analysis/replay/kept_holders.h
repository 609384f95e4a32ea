#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "analysis/read/event_reader.h"
#include "ledger/model/holdings.h"

namespace truepeak {

// Finds in a summary who held a level. That is known for some levels only, and may be told much
// later, when it has turned out to be one of the highest.
class KeptHolders {
 public:
  // The events of the summary's stream, in order.
  void Apply(const Event& event) {
    if (event.kind != trace::LEVEL) return ApplyOther(event);
    const Event::Summary level = event.summary();
    if (level.series && level.detail == 0) ++CountOf(*level.series).levels;
  }

  // Asks who holds the series' latest level. Until that is told, `answer` has one holder that
  // stands for all. It must stay where it is.
  void Ask(Series series, int64_t bytes, std::vector<Holding>& answer);

  bool has_questions() const { return !questions_.empty(); }

 private:
  struct Count {
    uint64_t levels = 0;
    // The one that `holdings_` are of, or 0.
    uint64_t kept_level = 0;
  };

  Count& CountOf(Series series) {
    if (series >= counts_.size()) counts_.resize(series + 1);
    return counts_[series];
  }

  void ApplyOther(const Event& event);
  void Answer(Series series, std::vector<Holding>& answer) const;

  Holdings holdings_;
  // By series.
  std::vector<Count> counts_;
  // By series and level.
  std::multimap<std::pair<Series, uint64_t>, std::vector<Holding>*> questions_;
};

}  // namespace truepeak
