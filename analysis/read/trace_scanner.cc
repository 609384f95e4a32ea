#include "analysis/read/trace_scanner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/read/reading_listener.h"
#include "base/clock.h"
#include "proto/buffers.h"

namespace truepeak {
namespace {

// Sorts a stream's chunks and drops those that were written twice. Returns how many of the records
// before `expected_end` are in no chunk.
uint64_t Arrange(std::vector<ChunkLocation>& chunks, uint64_t expected_end) {
  const auto precedes = [](const ChunkLocation& a, const ChunkLocation& b) {
    return std::tie(a.first_record, b.end_record) < std::tie(b.first_record, a.end_record);
  };
  if (!std::ranges::is_sorted(chunks, precedes)) std::ranges::sort(chunks, precedes);
  uint64_t missing = 0;
  uint64_t next = 0;
  std::erase_if(chunks, [&](const ChunkLocation& chunk) {
    if (chunk.first_record < next || chunk.end_record <= chunk.first_record) return true;
    missing += chunk.first_record - std::exchange(next, chunk.end_record);
    return false;
  });
  return missing + (std::max(expected_end, next) - next);
}

// Detects damage to a dead process's buffers, which have no checksum: they never lag its trace.
bool EndsBeforeTrace(const OpenBuffers& buffers, const TraceFile& file) {
  return std::ranges::any_of(file.chunks, [&](const auto& entry) {
    const auto& [stream, chunks] = entry;
    if (chunks.empty() || stream == kWatcherStream) return false;
    if (stream == kSummaryStream) return buffers.tail.empty();
    const uint64_t end = stream < buffers.streams.size() ? buffers.streams[stream].end_record : 0;
    return std::ranges::max(chunks, {}, &ChunkLocation::end_record).end_record > end;
  });
}

std::string DescribeDamage(uint64_t offset, const absl::Status& cause) {
  return absl::StrFormat("%s at byte %d: %s", absl::IsOutOfRange(cause) ? "cut short" : "corrupt",
                         offset, cause.message());
}

}  // namespace

TraceScanner::TraceScanner(const std::filesystem::path& path, Verify verify) : verify_(verify) {
  const std::optional<trace::Process> process = PeekProcess(path);
  is_described_ = process.has_value();
  file_.path = path;
  file_.process = process ? *process : ProcessFromName(path);
}

absl::Status TraceScanner::Update(uint64_t now_ns, uint64_t most_bytes) {
  const auto refuse = [&](absl::StatusCode code, absl::string_view cause) {
    return absl::Status(code, absl::StrCat(file_.path.string(), ": ", cause));
  };
  // Copy the buffers before scanning the trace, so that no record is missed as it moves there.
  if (is_described_ && !file_.end) CopyBuffers(now_ns);
  const FrameReader reader(file_.path);
  if (!reader.status().ok()) return refuse(reader.status().code(), reader.status().message());
  if (reader.size_bytes() == 0) return refuse(absl::StatusCode::kOutOfRange, "the file is empty");
  if (reader.size_bytes() < offset_) {
    return refuse(absl::StatusCode::kOutOfRange, "the file was cut short while it was read");
  }
  file_.size_bytes = reader.size_bytes();

  RemoveCopies();
  std::optional<Damage> damage = Scan(reader, most_bytes);
  if (is_behind_) return absl::OkStatus();
  if (damage && absl::IsUnimplemented(damage->cause)) {
    return refuse(damage->cause.code(), damage->cause.message());
  }
  if (!is_described_ && (!damage || damage->offset != 0)) {
    damage = {0, absl::DataLossError("the process is not described")};
  }
  if (!is_described_ && file_.chunks.empty()) {
    const bool cut = absl::IsOutOfRange(damage->cause);
    return refuse(damage->cause.code(),
                  absl::StrCat(cut ? "" : "not a truepeak trace, or ",
                               DescribeDamage(damage->offset, damage->cause)));
  }
  if (file_.end) buffers_.reset();
  file_.buffers_path = buffers_ ? buffers_->path : "";
  file_.running_at_ns = buffers_ ? buffers_->running_at_ns : std::nullopt;
  // On a shared file system the process may run on another host, whose clock differs from this one.
  if (file_.running_at_ns && !SharesOurClock(file_.process)) file_.running_at_ns = kUnknownTimeNs;
  if (buffers_ && !file_.running_at_ns) buffers_->damaged |= EndsBeforeTrace(*buffers_, file_);
  AssessLosses(damage, ArrangeStreams());
  return absl::OkStatus();
}

void TraceScanner::CopyBuffers(uint64_t now_ns) {
  if (const auto found = FindBuffersFile(file_.path, file_.process)) {
    if (!buffers_) buffers_.emplace();
    return buffers_->Update(*found, now_ns);
  }
  // A buffers file that exists but is not this trace's is marked as damaged, to cause a warning.
  buffers_.emplace().path = std::filesystem::path(file_.path).replace_extension(kBuffersSuffix);
  buffers_->damaged = true;
  if (!sys::Exists(buffers_->path.c_str())) buffers_.reset();
}

// Undoes AddCopy: removes the chunks copied from the buffers, and restores the trace's own.
void TraceScanner::RemoveCopies() {
  for (auto& [stream, chunks] : file_.chunks) {
    std::erase_if(chunks, [](const ChunkLocation& chunk) { return !chunk.from_buffers.empty(); });
  }
  for (const auto& [stream, chunks] : std::exchange(displaced_, {})) {
    file_.chunks[stream].insert(file_.chunks[stream].end(), chunks.rbegin(), chunks.rend());
  }
}

// Indexes the new intact frames. Returns the first damage, or the damage that stopped the scan.
std::optional<TraceScanner::Damage> TraceScanner::Scan(const FrameReader& reader,
                                                       uint64_t most_bytes) {
  const uint64_t start = offset_;
  const auto stop_unless_ok = [&](const absl::Status& status) {
    if (!status.ok()) damage_ = {offset_, status};
    return has_stopped_ = !status.ok();
  };
  is_behind_ = false;
  while (!has_stopped_ && offset_ < reader.size_bytes()) {
    ReadingListener::Tell(offset_, reader.size_bytes());
    is_behind_ = offset_ - start > most_bytes;
    if (is_behind_) break;
    const absl::StatusOr<Frame> frame =
        verify_ == Verify::kAll ? reader.Read(offset_) : reader.Skim(offset_);
    if (absl::IsUnimplemented(frame.status()) && stop_unless_ok(frame.status())) break;
    if (frame.ok() && stop_unless_ok(limits_.Admit(frame->header))) break;
    if (frame.ok() && AddFrame(*frame)) {
      offset_ += frame->size_bytes();
      continue;
    }
    Damage damage = damage_.value_or(
        Damage{offset_, frame.ok() ? absl::DataLossError("a frame is not valid") : frame.status()});
    // The last frame may still be being written, so the next update looks at it again.
    const uint64_t next = reader.NextCandidate(offset_);
    if (next == reader.size_bytes()) return damage;
    damage_ = damage;
    if (!stop_unless_ok(limits_.AdmitDamage())) offset_ = next;
  }
  return damage_;
}

bool TraceScanner::AddFrame(const Frame& frame) {
  const FrameHeader& header = frame.header;
  if (header.is_chunk()) {
    const bool may_come_late = header.stream == kSummaryStream || header.stream == kWatcherStream;
    if (may_come_late && file_.end) return true;
    std::vector<ChunkLocation>& chunks = file_.chunks[header.stream];
    // A summary trace's tail is provisional: a chunk replaces all chunks from its first record on.
    while (header.stream == kSummaryStream && !chunks.empty() &&
           chunks.back().first_record >= header.first_record) {
      chunks.pop_back();
    }
    chunks.push_back({header.first_record, header.first_record + header.record_count, offset_, "",
                      header.type == FrameType::kPlainChunk});
    return header.stream <= kSummaryStream;
  }
  if (header.type != FrameType::kEnd) return header.type == FrameType::kProcess && offset_ == 0;
  trace::End end;
  if (!ParseFrame(frame, end)) return false;
  if (!file_.end) {
    file_.end = std::move(end);
  } else if (end.kind() != trace::UNKNOWN_END) {
    // A second End comes from whoever reaped the process. Only its exit status is more accurate.
    file_.end->set_kind(end.kind());
    file_.end->set_code(end.code());
  }
  return true;
}

void TraceScanner::AddCopy(uint32_t stream, const ChunkLocation& copy) {
  std::vector<ChunkLocation>& chunks = file_.chunks[stream];
  if (stream != kSummaryStream) {
    Arrange(chunks, 0);
    // The buffer may have been written to the trace since it was copied.
    if (!chunks.empty() && chunks.back().end_record >= copy.end_record) return;
  }
  for (; !chunks.empty() && chunks.back().first_record >= copy.first_record; chunks.pop_back()) {
    displaced_[stream].push_back(std::move(chunks.back()));
  }
  chunks.push_back(copy);
}

// Returns how many records are missing.
uint64_t TraceScanner::ArrangeStreams() {
  std::vector<uint64_t> expected_ends;
  if (file_.end) {
    expected_ends.assign(file_.end->record_counts().begin(), file_.end->record_counts().end());
  } else if (buffers_) {
    for (const ChunkLocation& copy : buffers_->streams) {
      AddCopy(expected_ends.size(), copy);
      expected_ends.push_back(copy.end_record);
    }
    for (const ChunkLocation& page : buffers_->tail) AddCopy(kSummaryStream, page);
  }
  expected_ends.resize(std::min<size_t>(expected_ends.size(), kMaxStreams));
  for (uint32_t stream = 0; stream < expected_ends.size(); ++stream) file_.chunks[stream];
  const uint64_t summary_end = file_.end ? file_.end->summary_record_count() : 0;
  if (summary_end != 0) file_.chunks[kSummaryStream];
  uint64_t missing = 0;
  record_count_ = 0;
  for (auto& [stream, chunks] : file_.chunks) {
    const uint64_t expected_end = stream < expected_ends.size() ? expected_ends[stream] : 0;
    missing += Arrange(chunks, stream == kSummaryStream ? summary_end : expected_end);
    if (!chunks.empty()) record_count_ += chunks.back().end_record;
  }
  return missing;
}

void TraceScanner::AssessLosses(const std::optional<Damage>& damage, uint64_t missing_records) {
  file_.warnings.clear();
  const auto lose = [&](WarningCode code, const std::string& cause) {
    file_.warnings.push_back({code, file_.process.pid(), file_.path.string() + ": " + cause});
  };
  const std::string loss = file_.end ? file_.end->loss() : buffers_ ? buffers_->loss : "";
  if (!loss.empty()) lose("events_lost", loss);
  if (buffers_ && buffers_->damaged) {
    lose("corrupt_trace", "its buffers file " + buffers_->path.string() +
                              " is cut, corrupt or unreadable, so the last events are missing");
  }
  const std::string cause = damage ? DescribeDamage(damage->offset, damage->cause) : "";
  const bool lacks_end = !file_.end && !buffers_;
  if (damage && (lacks_end || missing_records > 0 || damage->offset == 0)) {
    absl::IsOutOfRange(damage->cause) ? lose("truncated_trace", cause)
                                      : lose("corrupt_trace", cause);
  } else if (lacks_end) {
    lose("truncated_trace",
         "cut short: it has no end, and the .buffers file with its last events is not there");
  } else if (missing_records > 0) {
    lose("corrupt_trace", absl::StrFormat("corrupt: %d records are missing", missing_records));
  } else if (damage && file_.end && file_.end->kind() == trace::EXITED && loss.empty()) {
    // Warn only after a normal exit. After a kill or an exec, this is just an interrupted write.
    lose("corrupt_trace", cause + "; no event is missing");
    file_.warnings.back().events_lost = false;
  }
}

absl::StatusOr<TraceFile> OpenTrace(const std::filesystem::path& path, Verify verify) {
  TraceScanner scanner(path, verify);
  if (absl::Status status = scanner.Update(ClockNs()); !status.ok()) return status;
  return std::move(scanner.file());
}

}  // namespace truepeak
