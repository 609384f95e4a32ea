#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "analysis/read/event.h"
#include "analysis/read/trace_file.h"

namespace truepeak {

// Gives a trace's events in time order, by merging its streams. It holds one chunk of each stream
// at a time. If the trace is still growing, the reader can go on after each update of its file.
class EventReader {
 public:
  // What to do at the tail of a running summary trace, which the recorder may yet rewrite. Only a
  // reader that stops there can be resumed.
  enum Tail : uint8_t { kReadTail, kStopAtTail };

  // `file` must outlive the reader.
  explicit EventReader(const TraceFile& file, Tail tail = kReadTail);
  // Continues from where `other` stopped, through to the end of the tail. `other` is not changed.
  // NOLINTNEXTLINE(google-explicit-constructor): such a copy must not be made by accident.
  explicit EventReader(const EventReader& other);
  EventReader& operator=(const EventReader&) = delete;
  ~EventReader();

  // Call it after a TraceScanner has updated the file.
  void Resume();

  // Null if there is no further event up to `until_ns`. The event is valid until the next call.
  const Event* Next(uint64_t until_ns = UINT64_MAX);

  // The time of the last event that Next returned. No later event has an earlier time.
  uint64_t latest_ns() const { return latest_ns_; }

  // Whether Next has returned every event from before the trace became a summary trace.
  bool has_reached_summary() const;

  // How many records are in the chunks that have been loaded so far.
  uint64_t records_read() const { return records_read_; }

  // Chunks that passed their checksums but could not be decoded, and were skipped.
  const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  struct Cursor;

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

  bool IsHeldBack(uint32_t stream, const ChunkLocation& chunk) const;
  bool LoadChunk(Cursor& cursor);
  bool Advance(Cursor& cursor);
  void MoveToNext();
  void Wait(Cursor& cursor);
  const Event* Give(const Clock& clock, uint64_t until_ns);
  const Event* GiveSample(uint64_t until_ns);

  const TraceFile& file_;
  Tail tail_;
  // With kReadTail, a running process is read only to `running_at_ns`: later events are incomplete.
  uint64_t end_ns_ = tail_ == kReadTail ? file_.running_at_ns.value_or(UINT64_MAX) : UINT64_MAX;
  std::map<uint32_t, std::unique_ptr<Cursor>> cursors_;  // By stream.
  // The cursor whose event Next returned last, and a min-heap of the other cursors with an event.
  Cursor* current_ = nullptr;
  std::vector<Cursor*> waiting_;
  // With kStopAtTail, the time at which the tail that is held back begins.
  uint64_t tail_ticks_ = UINT64_MAX;
  Clock clock_;
  uint64_t latest_ns_ = 0;
  uint64_t records_read_ = 0;
  bool is_in_summary_ = false;
  std::vector<Warning> warnings_;
};

}  // namespace truepeak
