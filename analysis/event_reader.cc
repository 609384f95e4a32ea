#include "analysis/event_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"

namespace truepeak {
namespace {

bool HasSize(int kind) {
  return kind == trace::ALLOCATE || kind == trace::REALLOCATE_TO || IsSummaryKind(kind);
}

bool ColumnsAgree(const trace::Chunk& chunk) {
  int events = 0;
  int sizes = 0;
  int stacks = 0;
  bool known = true;
  for (const char kind : chunk.kinds()) {
    known &= kind >= trace::ALLOCATE && kind <= trace::KEEP;
    stacks += kind == trace::STACK ? 1 : 0;
    events += kind == trace::EVENT ? 1 : 0;
    sizes += HasSize(kind) ? 1 : 0;
  }
  const auto count = static_cast<int>(chunk.kinds().size());
  return known && chunk.tick_deltas_size() == count && chunk.events_size() == events &&
         chunk.address_deltas_size() == count - events - stacks && chunk.sizes_size() == sizes &&
         chunk.stacks_size() == stacks && chunk.address_shift() < 64;
}

std::string DescribeUndecodable(const TraceFile& file, const ChunkLocation& location) {
  if (!location.from_buffers.empty()) {
    return file.buffers_path.string() + ": corrupt: its events cannot be decoded";
  }
  return absl::StrFormat("%s: corrupt at byte %d: a chunk cannot be decoded", file.path.string(),
                         location.offset);
}

}  // namespace

// A position in one stream.
class EventReader::Cursor {
 public:
  Cursor(uint32_t stream, std::span<const ChunkLocation> chunks) : unread(chunks) {
    event.stream = stream;
  }

  bool AtChunkEnd() const { return next_.kind >= chunk_.kinds().size(); }

  bool Load(const TraceFile& file, const ChunkLocation& location) {
    next_ = {};
    ticks = 0;
    if (ReadChunk(file, location, chunk_) && ColumnsAgree(chunk_)) return true;
    chunk_.Clear();
    return false;
  }

  // Whether the record was an event.
  bool Decode() {
    event.kind = static_cast<trace::RecordKind>(chunk_.kinds()[next_.kind]);
    ticks += chunk_.tick_deltas(static_cast<int>(next_.kind++));
    if (event.kind == trace::STACK) {
      next_.given_stack = chunk_.stacks(next_.stack++);
      return false;
    }
    event.stack = std::exchange(next_.given_stack, kNoStack);
    if (event.kind == trace::EVENT) {
      event.detail = &chunk_.events(next_.event++);
      return true;
    }
    event.detail = nullptr;
    next_.address_base += chunk_.address_deltas(next_.address++);
    event.address = next_.address_base << chunk_.address_shift();
    event.size_bytes = HasSize(event.kind) ? chunk_.sizes(next_.size++) : 0;
    return true;
  }

  static bool Later(const std::unique_ptr<Cursor>& a, const std::unique_ptr<Cursor>& b) {
    return std::tie(a->ticks, a->event.stream) > std::tie(b->ticks, b->event.stream);
  }

  std::span<const ChunkLocation> unread;
  uint64_t ticks = 0;
  Event event;

 private:
  trace::Chunk chunk_;
  // Where each column continues.
  struct {
    size_t kind = 0;
    int address = 0;
    int size = 0;
    int event = 0;
    int stack = 0;
    uint64_t address_base = 0;
    StackId given_stack = kNoStack;
  } next_;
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
  const double offset =
      static_cast<double>(static_cast<int64_t>(ticks - latest_ticks)) * ns_per_tick;
  return latest_ns + static_cast<int64_t>(std::clamp(offset, 0.0, 1e18));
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

bool EventReader::Advance(Cursor& cursor) {
  while (true) {
    while (!cursor.AtChunkEnd()) {
      if (cursor.Decode()) return true;
    }
    if (cursor.unread.empty()) return false;
    const ChunkLocation& location = cursor.unread.front();
    cursor.unread = cursor.unread.subspan(1);
    records_read_ += location.end_record - location.first_record;
    if (!cursor.Load(file_, location) && warnings_.empty()) {
      warnings_.push_back(
          Loss("corrupt_trace", file_.process.pid(), DescribeUndecodable(file_, location)));
    }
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
