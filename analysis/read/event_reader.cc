#include "analysis/read/event_reader.h"

#include <algorithm>
#include <utility>

#include "analysis/read/reading_listener.h"

namespace truepeak {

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

EventReader::EventReader(const TraceFile& file, Tail tail) : file_(file), tail_(tail) {
  clock_.Sync(file.process.start_ticks(), file.process.start_ns());
  Resume();
}

EventReader::EventReader(const EventReader& other)
    : file_(other.file_),
      tail_(kReadTail),
      end_ns_(UINT64_MAX),
      clock_(other.clock_),
      latest_ns_(other.latest_ns_),
      is_in_summary_(other.is_in_summary_),
      warnings_(other.warnings_) {
  for (const auto& [stream, original] : other.cursors_) {
    Cursor& cursor = *(cursors_[stream] = std::make_unique<Cursor>(stream));
    cursor.first_record = original->first_record;
    // If the original has an event waiting, the copy loads that chunk again, up to that event.
    cursor.end_record = original->has_event ? original->first_record : original->end_record;
    cursor.entries_read = original->has_event ? original->position() - 1 : original->entries_read;
  }
  Resume();
}

EventReader::~EventReader() = default;

void EventReader::Resume() {
  tail_ticks_ = UINT64_MAX;
  for (const auto& [stream, chunks] : file_.chunks) {
    std::unique_ptr<Cursor>& cursor = cursors_[stream];
    if (cursor == nullptr) cursor = std::make_unique<Cursor>(stream);
    if (!cursor->has_event && Advance(*cursor)) Wait(*cursor);
    const auto tail = std::ranges::partition_point(chunks, [&](const ChunkLocation& chunk) {
      return !IsHeldBack(cursor->event.stream, chunk);
    });
    if (tail == chunks.end()) continue;
    ChunkDecoder first(stream);
    if (!first.Load(file_, *tail) || first.AtChunkEnd()) continue;
    first.Decode();
    tail_ticks_ = first.event.ticks;
  }
}

bool EventReader::has_reached_summary() const {
  if (is_in_summary_) return true;
  return tail_ticks_ != UINT64_MAX && current_ == nullptr &&
         (waiting_.empty() || waiting_.front()->event.ticks > tail_ticks_);
}

bool EventReader::IsHeldBack(uint32_t stream, const ChunkLocation& chunk) const {
  return tail_ == kStopAtTail && stream == kSummaryStream && file_.running_at_ns &&
         !chunk.from_buffers.empty();
}

// Loads the cursor's next chunk. False if the stream has no more for now.
[[gnu::noinline]] bool EventReader::LoadChunk(Cursor& cursor) {
  if (cursor.has_event) cursor.entries_read = cursor.position();
  const std::vector<ChunkLocation>& chunks = file_.chunks.at(cursor.event.stream);
  const auto chunk =
      std::ranges::upper_bound(chunks, cursor.end_record, {}, &ChunkLocation::end_record);
  cursor.has_event = chunk != chunks.end() && !IsHeldBack(cursor.event.stream, *chunk);
  if (!cursor.has_event) return false;

  if (chunk->first_record != cursor.first_record) cursor.entries_read = 0;
  records_read_ += chunk->end_record - std::max(chunk->first_record, cursor.end_record);
  ReadingListener::Tell(records_read_, record_count_);
  cursor.first_record = chunk->first_record;
  cursor.end_record = chunk->end_record;
  if (!cursor.Load(file_, *chunk) && warnings_.empty()) {
    warnings_.push_back(UndecodableChunk(file_, *chunk));
  }
  while (cursor.position() < cursor.entries_read && !cursor.AtChunkEnd()) cursor.Decode();
  return true;
}

[[gnu::always_inline]] inline bool EventReader::Advance(Cursor& cursor) {
  do {
    while (!cursor.AtChunkEnd()) {
      if (cursor.Decode()) return true;
    }
  } while (LoadChunk(cursor));
  return false;
}

[[gnu::noinline]] void EventReader::Wait(Cursor& cursor) {
  waiting_.push_back(&cursor);
  std::ranges::push_heap(waiting_, Cursor::Later);
}

// One thread often has many events in a row, which need no work on the min-heap of cursors.
inline void EventReader::MoveToNext() {
  if (current_ != nullptr && !Advance(*current_)) current_ = nullptr;
  if (waiting_.empty() || (current_ != nullptr && !Cursor::Later(current_, waiting_.front()))) {
    return;
  }
  std::ranges::pop_heap(waiting_, Cursor::Later);
  std::swap(current_, waiting_.back());
  if (waiting_.back() == nullptr) return waiting_.pop_back();
  std::ranges::push_heap(waiting_, Cursor::Later);
}

// Returns the current event, timed by `clock`. Null if it lies after `until_ns` or in a held tail.
[[gnu::always_inline]] inline const Event* EventReader::Give(const Clock& clock,
                                                             uint64_t until_ns) {
  Event& event = current_->event;
  const uint64_t time_ns = std::max(latest_ns_, clock.ToNs(event.ticks));
  if (time_ns > std::min(until_ns, end_ns_) || event.ticks > tail_ticks_) [[unlikely]] {
    Wait(*std::exchange(current_, nullptr));
    return nullptr;
  }
  event.time_ns = latest_ns_ = time_ns;
  is_in_summary_ |= event.stream == kSummaryStream;
  return &event;
}

[[gnu::noinline]] const Event* EventReader::GiveSample(uint64_t until_ns) {
  Clock synced = clock_;
  synced.Sync(current_->event.detail->sample().ticks(), current_->event.detail->sample().time_ns());
  const Event* event = Give(synced, until_ns);
  if (event != nullptr) clock_ = synced;
  return event;
}

const Event* EventReader::Next(uint64_t until_ns) {
  do {
    MoveToNext();
    if (current_ == nullptr) return nullptr;
  } while (is_in_summary_ && current_->event.is_summarized());
  const trace::Event* detail = current_->event.detail;
  return detail != nullptr && detail->has_sample() ? GiveSample(until_ns) : Give(clock_, until_ns);
}

}  // namespace truepeak
