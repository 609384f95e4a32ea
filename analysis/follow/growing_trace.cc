#include "analysis/follow/growing_trace.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/read/open_buffers.h"
#include "base/clock.h"

namespace truepeak {
namespace {

// Far cheaper than a copy of the slot, and most slots have nothing new.
bool SlotEndsAt(int fd, uint32_t stream, uint64_t end_record) {
  uint64_t end = 0;
  return sys::ReadAt(fd, &end, sizeof end, SlotOffset(stream) + offsetof(Slot, end_record)) &&
         end == end_record;
}

// An event's message was not checked as records, so it must not be read as such.
bool IsInsideAnEvent(const Slot& slot, size_t index) {
  size_t at = 0;
  while (at < index) {
    const Record& record = slot.records[at];
    at += record.kind() == trace::EVENT ? RecordsForEvent(record.size()) : 1;
  }
  return at != index;
}

}  // namespace

bool SharesOurClock(const trace::Process& process) {
  static const std::string our_boot = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
  }();
  return process.boot_id().empty() || our_boot.empty() || process.boot_id() == our_boot;
}

bool MayBeAlive(const trace::Process& process) {
  const auto pid = static_cast<pid_t>(process.pid());
  return SharesOurClock(process) && pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

GrowingTrace::GrowingTrace(std::filesystem::path path, trace::Process process) {
  file_.path = std::move(path);
  file_.process = std::move(process);
}

bool GrowingTrace::Poll(uint64_t deadline_ns, std::vector<Piece>& pieces) {
  if (!Scan(deadline_ns, pieces)) return false;
  if (state_ != State::kOver) PollBuffers(pieces);
  ReleaseSummary(pieces);
  return true;
}

void GrowingTrace::PollBuffers(std::vector<Piece>& pieces) {
  // The buffers are copied before the last frames are read: what has left them is then in those.
  const uint64_t now_ns = ClockNs();
  std::vector<Piece> copies;
  const std::optional<bool> running = CopyBuffers(copies);
  writer_is_gone_ = running ? !*running
                            : SharesOurClock(file_.process) && !MayBeAlive(file_.process) &&
                                  file_.process.buffers_path().empty();
  Scan(UINT64_MAX, pieces);
  if (state_ == State::kOver) return;
  for (Piece& copy : copies) Accept(std::move(copy), pieces);
  if (!running) {
    NoteLackOfBuffers();
  } else {
    state_ = *running ? State::kRunning : State::kOver;
    complete_at_ns_ = now_ns;
  }
  if (state_ != State::kOver) return;
  for (ChunkLocation& page : tail_.pages) HoldBack(std::move(page));
}

void GrowingTrace::Warn(Warning warning) {
  if (std::ranges::count(file_.warnings, warning.code, &Warning::code) != 0) return;
  file_.warnings.push_back(std::move(warning));
}

bool GrowingTrace::Scan(uint64_t deadline_ns, std::vector<Piece>& pieces) {
  if (file_.end) return true;
  const FrameReader reader(file_.path);
  if (!reader.status().ok() || reader.size_bytes() < offset_) {
    if (state_ != State::kOver) Lose("missing_trace", "the file was removed while it was read");
    state_ = State::kOver;
    return true;
  }
  while (offset_ < reader.size_bytes() && !file_.end) {
    const absl::StatusOr<Frame> frame = reader.Read(offset_);
    if (frame.ok() && !MayGoOn(limits_.Admit(frame->header))) break;
    if (frame.ok() && TakeFrame(*frame, pieces)) {
      offset_ += frame->size_bytes();
      if (ClockNs() > deadline_ns && offset_ < reader.size_bytes()) return false;
      continue;
    }
    // A frame that is being written will be whole later. One that a kill cut off is followed by
    // the sealer's. Whether damage lost anything shows in the records' numbers.
    const uint64_t next = reader.NextCandidate(offset_);
    if (next == reader.size_bytes() || (absl::IsOutOfRange(frame.status()) && !writer_is_gone_)) {
      break;
    }
    if (!MayGoOn(limits_.AdmitDamage())) break;
    offset_ = next;
  }
  return true;
}

bool GrowingTrace::MayGoOn(const absl::Status& admission) {
  if (admission.ok()) return true;
  Lose("corrupt_trace", absl::StrCat("corrupt at byte ", offset_, ": ", admission.message()));
  state_ = State::kOver;
  return false;
}

bool GrowingTrace::TakeFrame(const Frame& frame, std::vector<Piece>& pieces) {
  const FrameHeader& header = frame.header;
  if (header.is_chunk() && header.stream <= kSummaryStream) {
    const ChunkLocation chunk{
        header.first_record, header.first_record + header.record_count, offset_, {}};
    if (header.stream != kSummaryStream) {
      Accept({header.stream, header.first_record, chunk}, pieces);
    } else if (state_ != State::kOver) {
      HoldBack(chunk);
    }
    return true;
  }
  if (trace::End end; header.type == FrameType::kEnd && ParseFrame(frame, end)) {
    file_.end = std::move(end);
    NoteEnd();
    return true;
  }
  return header.type == FrameType::kProcess && offset_ == 0;
}

std::optional<bool> GrowingTrace::CopyBuffers(std::vector<Piece>& copies) {
  if (file_.buffers_path.empty()) {
    file_.buffers_path = FindBuffersFile(file_.path, file_.process).value_or("");
  }
  const sys::Descriptor file(sys::Open(file_.buffers_path.c_str(), O_RDONLY | O_NONBLOCK));
  if (!file.ok()) return std::nullopt;
  const bool running = IsBeingWritten(file.get());
  BuffersHeader header;
  if (!ReadBuffersHeader(file.get(), &header) || header.trace_id != file_.process.trace_id()) {
    return std::nullopt;
  }
  if (!header.loss_text().empty()) Lose("events_lost", std::string(header.loss_text()));

  thread_local const auto slot = std::make_unique<Slot>();
  thread_local const auto encoder = std::make_unique<ChunkEncoder>();
  // First, so that the threads' streams have the name of each scope that it has.
  if (header.tail_version != 0) CopyTail(file.get(), header, *slot, *encoder);
  for (uint32_t stream = 0; stream < header.stream_count; ++stream) {
    const uint64_t known_end = StreamAt(stream).end_record;
    if (SlotEndsAt(file.get(), stream, known_end)) continue;
    if (!ReadSlot(file.get(), stream, slot.get())) {
      Lose("corrupt_trace", "its buffers file is cut or corrupt, so the last events are missing");
      continue;
    }
    const uint64_t start = slot->first_record;
    const uint64_t end = slot->end_record;
    const uint64_t first = std::max(start, known_end);
    if (first >= end) continue;
    if (IsInsideAnEvent(*slot, first - start)) {
      Lose("corrupt_trace", "its buffers file does not go on where its chunks end");
      continue;
    }
    const std::string_view chunk =
        encoder->Encode({slot->records + (first - start), end - first}).message;
    copies.push_back({stream, start, {first, end, 0, std::string(chunk)}});
  }
  return running;
}

void GrowingTrace::CopyTail(int fd, const BuffersHeader& header, Slot& slot,
                            ChunkEncoder& encoder) {
  const TailPlan& plan = header.tail();
  if (uint64_t count = 0;
      tail_version_ == header.tail_version && plan.page_count == tail_.pages.size() &&
      !tail_.pages.empty() &&
      sys::ReadAt(fd, &count, sizeof count,
                  SlotOffset(plan.pages[plan.page_count - 1]) + offsetof(TailPage, count)) &&
      count == tail_.pages.back().end_record - tail_.pages.back().first_record) {
    return;
  }
  std::vector<OpenBuffers::Stream> pages;
  if (!ReadTail(fd, slot, encoder, pages)) {
    return Lose("corrupt_trace",
                "its buffers file is cut or corrupt, so the summary's end is missing");
  }
  tail_.pages.clear();
  for (OpenBuffers::Stream& page : pages) {
    tail_.pages.push_back({page.first_record, page.end_record, 0, std::move(page.chunk)});
  }
  // The copy is of a known version only if that was the same before and after.
  uint64_t version = 0;
  sys::ReadAt(fd, &version, sizeof version, offsetof(BuffersHeader, tail_version));
  if (tail_version_ != version) ++tail_.rewrite_count;
  tail_version_ = version == header.tail_version ? std::optional(version) : std::nullopt;
}

void GrowingTrace::HoldBack(ChunkLocation chunk) {
  while (!held_back_.empty() && held_back_.back().first_record >= chunk.first_record) {
    held_back_.pop_back();
  }
  held_back_.push_back(std::move(chunk));
}

// A summary is final up to where its tail begins.
void GrowingTrace::ReleaseSummary(std::vector<Piece>& pieces) {
  const bool is_over = state_ == State::kOver;
  if (is_over) tail_.pages.clear();
  const uint64_t final_end = tail_.pages.empty() ? 0 : tail_.pages.front().first_record;
  for (; !held_back_.empty() && (is_over || held_back_.front().end_record <= final_end);
       held_back_.pop_front()) {
    ChunkLocation& chunk = held_back_.front();
    Accept({kSummaryStream, chunk.first_record, std::move(chunk)}, pieces);
  }
  if (summary_.end_record < (file_.end ? file_.end->summary_record_count() : final_end)) {
    Lose("corrupt_trace", "corrupt: records are missing");
  }
}

void GrowingTrace::Accept(Piece piece, std::vector<Piece>& pieces) {
  Stream& stream = StreamAt(piece.stream);
  const ChunkLocation& location = piece.location;
  if (location.end_record <= stream.end_record) return;
  if (location.first_record > stream.end_record) {
    Lose("corrupt_trace", "corrupt: records are missing");
  } else if (location.first_record < stream.end_record &&
             location.first_record != stream.chunk_start) {
    return;
  }
  stream = {piece.chunk_start, location.end_record};
  pieces.push_back(std::move(piece));
}

void GrowingTrace::NoteEnd() {
  state_ = State::kOver;
  if (!file_.end->loss().empty()) Lose("events_lost", file_.end->loss());
  const int count = std::min<int>(file_.end->record_counts_size(), kMaxStreams);
  for (int stream = 0; stream < count; ++stream) {
    if (StreamAt(stream).end_record < file_.end->record_counts(stream)) {
      Lose("corrupt_trace", "corrupt: records are missing");
    }
  }
}

void GrowingTrace::NoteLackOfBuffers() {
  state_ = writer_is_gone_ ? State::kOver : State::kOutOfReach;
  if (!writer_is_gone_) return;
  Lose("truncated_trace",
       "cut short: it has no end, and the .buffers file with its last events is not there");
}

GrowingTrace::Stream& GrowingTrace::StreamAt(uint32_t stream) {
  if (stream == kSummaryStream) return summary_;
  if (stream >= streams_.size()) streams_.resize(stream + 1);
  return streams_[stream];
}

void GrowingTrace::Lose(WarningCode code, const std::string& cause) {
  Warn(Warning(code, file_.process.pid(), absl::StrCat(file_.path.string(), ": ", cause)));
}

}  // namespace truepeak
