#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ledger/model/holdings.h"
#include "proto/summary_record.h"

namespace truepeak {

// Who held a series at one moment, in order of stack.
using SharedHolders = std::shared_ptr<const std::vector<Holding>>;

// Writes the records of a summary trace, and tracks the state that their reader will have. A record
// is never stamped earlier than the record before it.
class SummaryRecords {
 public:
  void MoveTo(uint64_t ticks) { ticks_ = std::max(ticks_, ticks); }

  void AddLevel(Series series, int64_t bytes);
  void AddScopeLevel(ScopeId scope, Series series, int64_t bytes);
  void AddEvent(uint32_t event_field, std::string_view message, StackId stack = kNoStack);
  void AddFailure(Series series, uint64_t size_bytes, StackId stack,
                  std::optional<int64_t> largest_gap_bytes);

  // The number of the series' latest LEVEL record, from 1; or 0 if there is none.
  uint64_t LastLevel(Series series) const {
    return series < series_.size() ? series_[series].last_level : 0;
  }

  // Writes who held the series at the level of that number, as the difference from the last list.
  void Keep(Series series, uint64_t level, const SharedHolders& holders);

  // The two halves of Keep(), for a writer of every change. Do not call Keep() after using them.
  void AddHold(Series series, const Holding& change);
  void AddKeep(Series series, int64_t levels_ago) {
    Add(field::RecordKind::kKeep, {StoredNumberOf(series), 0, levels_ago});
  }

  // The records so far. The caller removes those that it has stored.
  std::vector<Record>& records() { return records_; }

 private:
  struct Written {
    uint64_t last_level = 0;
    uint64_t last_kept_level = 0;
    SharedHolders holders;
  };

  void Add(uint8_t kind, const SummaryRecord& record);
  void AddStack(StackId stack);

  std::vector<Record> records_;
  std::vector<Written> series_;
  uint64_t ticks_ = 0;
};

}  // namespace truepeak
