#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/follow/growing_trace.h"
#include "analysis/read/chunk_decoder.h"

namespace truepeak {

// Gives the events of a trace that is still growing, each once and in time order. A thread stamps
// an event before it writes it, so the newest ones are held back for a `lag`, in which those of
// other threads can turn up.
class GrowingReader {
 public:
  GrowingReader(std::filesystem::path path, trace::Process process, uint64_t lag_ns);

  // Looks for new events. False if time ran out first.
  bool Poll(uint64_t deadline_ns);

  // The horizon of a running process that has only a summary to add, whose order is its writer's.
  static constexpr uint64_t kAllSoFar = UINT64_MAX - 1;

  // The time up to which events are given. UINT64_MAX once the process is over.
  uint64_t horizon_ns() const;

  // The next event, if it is neither past the horizon nor past `limit_ns`. It is valid until Pop().
  const Event* Peek(uint64_t limit_ns = UINT64_MAX);
  void Pop();

  // Calls `take` with each event of the summary's tail, which comes after all others. It leaves the
  // reader as it was.
  void ReadTail(const std::function<void(const Event&)>& take);

  // An event turned up after the lag, and so came behind a later one about the same memory.
  bool was_out_of_order() const { return was_out_of_order_; }
  uint64_t latest_ns() const { return latest_ns_; }
  const GrowingTrace& trace() const { return trace_; }

 private:
  struct Stream : ChunkDecoder {
    using ChunkDecoder::ChunkDecoder;

    std::deque<GrowingTrace::Piece> unread;
    bool has_event = false;
    // The chunk that the latest piece was part of, and how often Decode() has been called in it.
    uint64_t chunk_start = 0;
    uint64_t decoded_count = 0;
  };
  // Kinds of events whose order matters among themselves.
  enum Family { kHeapEvents, kMappingEvents, kDeviceEvents, kOtherEvents, kFamilyCount };

  static Family FamilyOf(const Event& event);
  void NoteSummary(const ChunkLocation& chunk);
  void FindEarliest();
  bool Advance(Stream& stream);
  void LoadPiece(Stream& stream);

  GrowingTrace trace_;
  uint64_t lag_ns_;
  bool has_all_pieces_ = false;
  absl::flat_hash_map<uint32_t, std::unique_ptr<Stream>> streams_;
  // Where the summary begins, if there is one.
  uint64_t summary_ticks_ = UINT64_MAX;
  // The one that is being read, and a min-heap of the others that have an event.
  Stream* current_ = nullptr;
  std::vector<Stream*> waiting_;
  EventReader::Clock clock_;
  uint64_t latest_ns_ = 0;
  // The latest ticks that were given: so far, and before the last poll.
  std::array<uint64_t, kFamilyCount> given_ticks_{};
  std::array<uint64_t, kFamilyCount> earlier_ticks_{};
  bool was_out_of_order_ = false;
};

}  // namespace truepeak
