#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ledger/model/series.h"

namespace truepeak::accounting {

// Identifies a step, or a measurement of truepeak.measure().
using IntervalId = int64_t;

struct IntervalFigures : Figures {
  bool is_approximate = false;
};

// An interval's figures by series; nothing for a series that had no level yet.
using Interval = std::vector<std::optional<IntervalFigures>>;

// The figures of intervals of time that may overlap. A change costs the same however many are open.
class Intervals {
 public:
  void Change(Series series, int64_t change);

  void Open(IntervalId id);
  // A closed interval keeps its figures until it is dropped.
  void Close(IntervalId id);
  void Drop(IntervalId id);

  // Applies a `change` that belongs far in the past, so marks the series approximate everywhere.
  void Correct(Series series, int64_t change);

  // Null if the interval was never opened, or has been dropped.
  const Interval* Find(IntervalId id);

 private:
  struct Entry {
    Interval figures;
    bool is_open = true;
  };

  // Merges `recent_`, the figures since the last CatchUp(), into the open intervals, and resets it.
  void CatchUp();

  Interval recent_;
  std::map<IntervalId, Entry> intervals_;
};

}  // namespace truepeak::accounting
