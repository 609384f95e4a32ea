#include "analysis/read/event_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "analysis/read/chunk_decoder.h"

namespace truepeak {

// A position in one stream.
class EventReader::Cursor : public ChunkDecoder {
 public:
  Cursor(uint32_t stream, std::span<const ChunkLocation> chunks)
      : ChunkDecoder(stream), unread(chunks) {}

  std::span<const ChunkLocation> unread;
};

void EventReader::Clock::Sync(uint64_t ticks, uint64_t time_ns) {
  if (first_ns == 0) {
    first_ticks = ticks;
    first_ns = time_ns;
  } else if (ticks > first_ticks && time_ns > first_ns) {
    ns_per_tick =
        static_cast<double>(time_ns - first_ns) / static_cast<double>(ticks - first_ticks);
  }
  latest_ticks = ticks;
  latest_ns = time_ns;
}

uint64_t EventReader::Clock::ToNs(uint64_t ticks) const {
  const auto elapsed = std::max<int64_t>(static_cast<int64_t>(ticks - latest_ticks), 0);
  const double offset = static_cast<double>(elapsed) * ns_per_tick;
  return latest_ns + static_cast<int64_t>(offset < 1e18 ? offset : 1e18);
}

EventReader::EventReader(const TraceFile& file) : file_(file) {
  clock_.Sync(file.process.start_ticks(), file.process.start_ns());
  for (const auto& [stream, chunks] : file.chunks) {
    auto cursor = std::make_unique<Cursor>(stream, chunks);
    if (Advance(*cursor)) waiting_.push_back(std::move(cursor));
  }
  std::ranges::make_heap(waiting_, Cursor::Later);
}

EventReader::~EventReader() = default;

[[gnu::noinline]] void EventReader::LoadChunk(Cursor& cursor) {
  const ChunkLocation& location = cursor.unread.front();
  cursor.unread = cursor.unread.subspan(1);
  records_read_ += location.end_record - location.first_record;
  if (!cursor.Load(file_, location) && warnings_.empty()) {
    warnings_.push_back(UndecodableChunk(file_, location));
  }
}

[[gnu::always_inline]] inline bool EventReader::Advance(Cursor& cursor) {
  while (true) {
    while (!cursor.AtChunkEnd()) {
      if (cursor.Decode()) return true;
    }
    if (cursor.unread.empty()) return false;
    LoadChunk(cursor);
  }
}

inline void EventReader::MoveToNext() {
  if (current_ != nullptr && !Advance(*current_)) current_ = nullptr;
  if (!waiting_.empty() && (current_ == nullptr || Cursor::Later(current_, waiting_.front()))) {
    std::ranges::pop_heap(waiting_, Cursor::Later);
    std::swap(current_, waiting_.back());
    if (waiting_.back() == nullptr) {
      waiting_.pop_back();
    } else {
      std::ranges::push_heap(waiting_, Cursor::Later);
    }
  }
}

const Event* EventReader::Next() {
  do {
    MoveToNext();
    if (current_ == nullptr) return nullptr;
  } while (is_in_summary_ && current_->event.is_summarized());

  Event& event = current_->event;
  is_in_summary_ |= event.stream == kSummaryStream;
  if (event.detail != nullptr && event.detail->has_sample()) {
    clock_.Sync(event.detail->sample().ticks(), event.detail->sample().time_ns());
  }
  event.time_ns = latest_ns_ = std::max(latest_ns_, clock_.ToNs(current_->ticks));
  return file_.running_at_ns && event.time_ns > *file_.running_at_ns ? nullptr : &event;
}

}  // namespace truepeak
