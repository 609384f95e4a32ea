#include "analysis/follow/growing_reader.h"

#include <algorithm>
#include <utility>

namespace truepeak {
namespace {

bool IsASample(const Event& event) { return event.detail != nullptr && event.detail->has_sample(); }

uint64_t TimeOf(const ChunkDecoder& decoder, const EventReader::Clock& clock) {
  const Event& event = decoder.event;
  return IsASample(event) ? event.detail->sample().time_ns() : clock.ToNs(decoder.ticks);
}

void SetClock(const Event& event, EventReader::Clock& clock) {
  if (IsASample(event))
    clock.Sync(event.detail->sample().ticks(), event.detail->sample().time_ns());
}

}  // namespace

GrowingReader::GrowingReader(std::filesystem::path path, trace::Process process, uint64_t lag_ns)
    : trace_(std::move(path), std::move(process)), lag_ns_(lag_ns) {
  latest_ns_ = trace_.file().process.start_ns();
  clock_.Sync(trace_.file().process.start_ticks(), latest_ns_);
}

bool GrowingReader::Poll(uint64_t deadline_ns) {
  std::vector<GrowingTrace::Piece> pieces;
  has_all_pieces_ = trace_.Poll(deadline_ns, pieces);
  earlier_ticks_ = given_ticks_;
  for (GrowingTrace::Piece& piece : pieces) {
    if (piece.stream == kSummaryStream) NoteSummary(piece.location);
    std::unique_ptr<Stream>& stream = streams_[piece.stream];
    if (stream == nullptr) stream = std::make_unique<Stream>(piece.stream);
    stream->unread.push_back(std::move(piece));
    if (stream->has_event || !Advance(*stream)) continue;
    waiting_.push_back(stream.get());
    std::ranges::push_heap(waiting_, Stream::Later);
  }
  if (!trace_.tail().pages.empty()) NoteSummary(trace_.tail().pages.front());
  return has_all_pieces_;
}

void GrowingReader::NoteSummary(const ChunkLocation& chunk) {
  if (summary_ticks_ != UINT64_MAX) return;
  ChunkDecoder first(kSummaryStream);
  if (!first.Load(trace_.file(), chunk) || first.AtChunkEnd()) return;
  first.Decode();
  summary_ticks_ = first.ticks;
}

uint64_t GrowingReader::horizon_ns() const {
  if (has_all_pieces_ && trace_.state() == GrowingTrace::State::kOver) return UINT64_MAX;
  if (summary_ticks_ != UINT64_MAX && trace_.state() == GrowingTrace::State::kRunning) {
    return kAllSoFar;
  }
  return trace_.complete_at_ns() - std::min(lag_ns_, trace_.complete_at_ns());
}

inline void GrowingReader::FindEarliest() {
  if (!waiting_.empty() && (current_ == nullptr || Stream::Later(current_, waiting_.front()))) {
    std::ranges::pop_heap(waiting_, Stream::Later);
    std::swap(current_, waiting_.back());
    if (waiting_.back() == nullptr) {
      waiting_.pop_back();
    } else {
      std::ranges::push_heap(waiting_, Stream::Later);
    }
  }
}

const Event* GrowingReader::Peek(uint64_t limit_ns) {
  for (FindEarliest(); current_ != nullptr; FindEarliest()) {
    Event& event = current_->event;
    if (current_->ticks > summary_ticks_ && event.is_summarized()) {
      if (!Advance(*current_)) current_ = nullptr;
      continue;
    }
    event.time_ns = TimeOf(*current_, clock_);
    // A summary's records become final long after the events of their time.
    if (event.stream != kSummaryStream) event.time_ns = std::max(event.time_ns, latest_ns_);
    return event.time_ns <= std::min(limit_ns, horizon_ns()) ? &event : nullptr;
  }
  return nullptr;
}

void GrowingReader::ReadTail(const std::function<void(const Event&)>& take) {
  EventReader::Clock clock = clock_;
  ChunkDecoder decoder(kSummaryStream);
  for (const ChunkLocation& page : trace_.tail().pages) {
    if (page.from_buffers.empty()) continue;
    if (!decoder.Load(trace_.file(), page)) trace_.Warn(UndecodableChunk(trace_.file(), page));
    while (!decoder.AtChunkEnd()) {
      if (!decoder.Decode()) continue;
      decoder.event.time_ns = TimeOf(decoder, clock);
      SetClock(decoder.event, clock);
      take(decoder.event);
    }
  }
}

void GrowingReader::Pop() {
  const Event& event = current_->event;
  SetClock(event, clock_);
  latest_ns_ = std::max(latest_ns_, event.time_ns);
  if (const Family family = FamilyOf(event); family != kOtherEvents) {
    was_out_of_order_ |= current_->ticks < earlier_ticks_[family];
    given_ticks_[family] = current_->ticks;
  }
  if (!Advance(*current_)) current_ = nullptr;
}

GrowingReader::Family GrowingReader::FamilyOf(const Event& event) {
  if (event.stream == kSummaryStream) return kOtherEvents;
  if (event.detail == nullptr) return kHeapEvents;
  const auto is_between = [kind = event.detail->kind_case()](auto first, auto last) {
    return kind >= first && kind <= last;
  };
  if (is_between(trace::Event::kMap, trace::Event::kRemapTo)) return kMappingEvents;
  const bool is_of_devices =
      is_between(trace::Event::kCudaAllocate, trace::Event::kCudaContextEnd) ||
      is_between(trace::Event::kCudaCreate, trace::Event::kPoolFree);
  return is_of_devices ? kDeviceEvents : kOtherEvents;
}

bool GrowingReader::Advance(Stream& stream) {
  while (true) {
    while (!stream.AtChunkEnd()) {
      ++stream.decoded_count;
      if (stream.Decode()) return stream.has_event = true;
    }
    if (stream.unread.empty()) return stream.has_event = false;
    LoadPiece(stream);
  }
}

void GrowingReader::LoadPiece(Stream& stream) {
  const GrowingTrace::Piece& piece = stream.unread.front();
  if (std::exchange(stream.chunk_start, piece.chunk_start) != piece.chunk_start) {
    stream.decoded_count = 0;
  }
  if (!stream.Load(trace_.file(), piece.location)) {
    trace_.Warn(UndecodableChunk(trace_.file(), piece.location));
  }
  // A whole chunk repeats the records that were copied from its slot.
  if (piece.location.first_record == piece.chunk_start) {
    for (uint64_t i = 0; i < stream.decoded_count && !stream.AtChunkEnd(); ++i) stream.Decode();
  }
  stream.unread.pop_front();
}

}  // namespace truepeak
