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

// Writes the records of a summary, and knows what their reader will have made of them. A record is
// never stamped earlier than the one before it.
class SummaryRecords {
 public:
  void MoveTo(uint64_t ticks) { ticks_ = std::max(ticks_, ticks); }

  void AddLevel(Series series, int64_t bytes);
  void AddScopeLevel(ScopeId scope, Series series, int64_t bytes);
  void AddEvent(uint32_t event_field, std::string_view message, StackId stack = kNoStack);
  void AddFailure(Series series, uint64_t size_bytes, StackId stack,
                  std::optional<int64_t> largest_gap_bytes);

  // Levels are numbered from 1 within their series.
  uint64_t LastLevel(Series series) const {
    return series < series_.size() ? series_[series].last_level : 0;
  }

  // Says who held an earlier level. Only the difference from the last such list is written.
  void Keep(Series series, uint64_t level, const SharedHolders& holders);

  // The other way, for a writer that tells of every change. Keep may not follow.
  void AddHold(Series series, const Holding& change);
  void AddKeep(Series series, int64_t levels_ago) {
    Add(field::RecordKind::kKeep, {StoredNumberOf(series), 0, levels_ago});
  }

  // Whoever has stored them removes them.
  std::vector<Record>& records() { return records_; }

 private:
  struct Written {
    uint64_t last_level = 0;
    uint64_t last_kept_level = 0;
    SharedHolders holders;
  };

  Written& WrittenOf(Series series);
  void Add(uint8_t kind, const SummaryRecord& record);
  void AddStack(StackId stack);

  std::vector<Record> records_;
  std::vector<Written> series_;
  uint64_t ticks_ = 0;
};

}  // namespace truepeak
