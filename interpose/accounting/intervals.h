#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ledger/model/series.h"

namespace truepeak::live {

// A step or a measurement.
using IntervalId = int64_t;

struct IntervalFigures : Figures {
  bool is_blurred = false;
};

// By series; nothing for one that had not been heard of.
using Interval = std::vector<std::optional<IntervalFigures>>;

// The figures of stretches of time that may overlap. A change costs the same however many are open.
class Intervals {
 public:
  void Change(Series series, int64_t change);

  void Open(IntervalId id);
  // It keeps its figures until it is dropped.
  void Close(IntervalId id);
  void Drop(IntervalId id);

  // The series has been off by -`change` for some time, so all spans so far are in doubt.
  void Correct(Series series, int64_t change);

  // Null if it was never opened, or has been dropped.
  const Interval* Find(IntervalId id);

 private:
  struct Entry {
    Interval figures;
    bool is_open = true;
  };

  // Adds `recent_` to the open spans, and starts it anew.
  void CatchUp();

  Interval recent_;
  std::map<IntervalId, Entry> spans_;
};

}  // namespace truepeak::live
