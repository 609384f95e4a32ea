#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ledger/series.h"

namespace truepeak::live {

// A step or a measurement.
using SpanId = int64_t;

struct SpanFigures : Figures {
  bool is_blurred = false;
};

// By series; nothing for one that had not been heard of.
using Span = std::vector<std::optional<SpanFigures>>;

// The figures of stretches of time that may overlap. A change costs the same however many are open.
class Spans {
 public:
  void Change(Series series, int64_t change);

  void Open(SpanId id);
  // It keeps its figures until it is dropped.
  void Close(SpanId id);
  void Drop(SpanId id);

  // The series has been off by -`change` for some time, so all spans so far are in doubt.
  void Correct(Series series, int64_t change);

  // Null if it was never opened, or has been dropped.
  const Span* Find(SpanId id);

 private:
  struct Entry {
    Span figures;
    bool is_open = true;
  };

  // Adds `recent_` to the open spans, and starts it anew.
  void CatchUp();

  Span recent_;
  std::map<SpanId, Entry> spans_;
};

}  // namespace truepeak::live
