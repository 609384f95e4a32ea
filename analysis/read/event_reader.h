#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/read/trace_file.h"
#include "ledger/model/stack_id.h"
#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

struct Event {
  uint64_t time_ns = 0;
  uint32_t stream = 0;
  // Never STACK: that record becomes the next one's `stack`.
  trace::RecordKind kind = trace::RECORD_KIND_UNSPECIFIED;
  StackId stack = kNoStack;
  // For heap events, and for summary().
  uint64_t address = 0;
  uint64_t size_bytes = 0;
  // For kind EVENT, and null otherwise.
  const trace::Event* detail = nullptr;

  // For the kinds LEVEL, HOLD and KEEP.
  struct Summary {
    // Nothing if only a later version knows the series, or the record is of another kind.
    std::optional<Series> series;
    // As in SummaryRecord.
    int64_t detail = 0;
    int64_t value = 0;
  };
  Summary summary() const {
    if (!IsSummaryKind(kind)) return {};
    const SummaryRecord record = SummaryRecord::From(address, size_bytes);
    return {SeriesStoredAs(record.series), record.detail, record.value};
  }

  // Whether a reader must pass over it once a summary has begun, since that tells of it too.
  bool is_summarized() const {
    return stream != kSummaryStream && (detail == nullptr || IsSummarized(detail->kind_case()));
  }
};

// Gives a trace's events in time order. It holds one chunk of each stream at a time.
class EventReader {
 public:
  // `file` must outlive the reader.
  explicit EventReader(const TraceFile& file);
  EventReader(const EventReader&) = delete;
  EventReader& operator=(const EventReader&) = delete;
  ~EventReader();

  // Null at the end. The event is valid until the next call.
  const Event* Next();

  // Those of the chunks that it has come to.
  uint64_t records_read() const { return records_read_; }

  // Chunks that passed their checksums but could not be decoded, and were skipped.
  const std::vector<Warning>& warnings() const { return warnings_; }

  // Turns ticks into nanoseconds along the line through the first and the latest Sample.
  struct Clock {
    void Sync(uint64_t ticks, uint64_t time_ns);
    uint64_t ToNs(uint64_t ticks) const;

    uint64_t first_ticks = 0;
    uint64_t first_ns = 0;
    uint64_t latest_ticks = 0;
    uint64_t latest_ns = 0;
    double ns_per_tick = 0;
  };

 private:
  class Cursor;

  void LoadChunk(Cursor& cursor);
  bool Advance(Cursor& cursor);
  void MoveToNext();

  const TraceFile& file_;
  // The one whose event was returned last, and a min-heap of the others.
  std::unique_ptr<Cursor> current_;
  std::vector<std::unique_ptr<Cursor>> waiting_;
  Clock clock_;
  uint64_t latest_ns_ = 0;
  uint64_t records_read_ = 0;
  bool is_in_summary_ = false;
  std::vector<Warning> warnings_;
};

}  // namespace truepeak
