#include "analysis/read/trace_file.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "analysis/read/frame_reader.h"
#include "analysis/read/limits.h"
#include "analysis/read/open_buffers.h"
#include "base/pid_namespace.h"
#include "base/secrets.h"
#include "proto/buffers.h"

namespace truepeak {
namespace {

struct Damage {
  uint64_t offset;
  absl::Status cause;
};

// The end of a summary is provisional, so a later chunk replaces all from its first record on.
void AddToSummary(ChunkLocation chunk, TraceFile& file) {
  std::vector<ChunkLocation>& chunks = file.chunks[kSummaryStream];
  while (!chunks.empty() && chunks.back().first_record >= chunk.first_record) chunks.pop_back();
  chunks.push_back(std::move(chunk));
}

bool AddFrame(const Frame& frame, uint64_t offset, TraceFile& file) {
  const FrameHeader& header = frame.header;
  if (header.is_chunk()) {
    ChunkLocation chunk{header.first_record, header.first_record + header.record_count, offset, {}};
    chunk.is_plain = header.type == FrameType::kPlainChunk;
    if (header.stream != kSummaryStream) {
      file.chunks[header.stream].push_back(chunk);
    } else if (!file.end) {
      AddToSummary(chunk, file);
    }
    return header.stream <= kSummaryStream;
  }
  if (header.type == FrameType::kEnd) {
    trace::End end;
    if (!ParseFrame(frame, end)) return false;
    if (!file.end) {
      file.end = std::move(end);
    } else if (end.kind() != trace::UNKNOWN_END) {
      // A later End is of whoever reaped the process, who knows better how it ended but no more.
      file.end->set_kind(end.kind());
      file.end->set_code(end.code());
    }
    return true;
  }
  return header.type == FrameType::kProcess && offset == 0;
}

// Indexes every intact frame. Returns the first damage, or one at which it had to stop.
std::optional<Damage> Scan(const FrameReader& reader, Verify verify, TraceFile& file) {
  std::optional<Damage> first;
  ScanLimits limits;
  for (uint64_t offset = 0; offset < reader.size_bytes();) {
    const absl::StatusOr<Frame> frame =
        verify == Verify::kAll ? reader.Read(offset) : reader.Skim(offset);
    if (absl::IsUnimplemented(frame.status())) return Damage{offset, frame.status()};
    if (absl::Status status = frame.ok() ? limits.Admit(frame->header) : absl::OkStatus();
        !status.ok()) {
      return Damage{offset, status};
    }
    if (frame.ok() && AddFrame(*frame, offset, file)) {
      offset += frame->size_bytes();
      continue;
    }
    if (absl::Status status = limits.AdmitDamage(); !status.ok()) return Damage{offset, status};
    if (!first) {
      first = {offset, frame.ok() ? absl::DataLossError("a frame is not valid") : frame.status()};
    }
    offset = reader.NextCandidate(offset);
  }
  return first;
}

// Sorts a stream's chunks and drops those that were written twice. Returns how many of the records
// before `expected_end` are in none.
uint64_t Arrange(std::vector<ChunkLocation>& chunks, uint64_t expected_end) {
  std::ranges::sort(chunks, [](const ChunkLocation& a, const ChunkLocation& b) {
    return std::tie(a.first_record, b.end_record) < std::tie(b.first_record, a.end_record);
  });
  uint64_t missing = 0;
  uint64_t next = 0;
  std::vector<ChunkLocation> kept;
  for (ChunkLocation& chunk : chunks) {
    if (chunk.first_record < next || chunk.end_record <= chunk.first_record) continue;
    missing += chunk.first_record - next;
    next = chunk.end_record;
    kept.push_back(std::move(chunk));
  }
  chunks = std::move(kept);
  return missing + (std::max(expected_end, next) - next);
}

// Buffers have no checksum, but those of a dead process cannot end before its trace does.
bool EndsBeforeTrace(const OpenBuffers& buffers, const TraceFile& file) {
  return std::ranges::any_of(file.chunks, [&](const auto& entry) {
    const auto& [stream, chunks] = entry;
    if (stream == kSummaryStream) return buffers.tail.empty();
    const uint64_t end = stream < buffers.streams.size() ? buffers.streams[stream].end_record : 0;
    return std::ranges::max(chunks, {}, &ChunkLocation::end_record).end_record > end;
  });
}

uint64_t ArrangeStreams(TraceFile& file, std::optional<OpenBuffers>& buffers) {
  std::vector<uint64_t> expected_ends;
  if (file.end) {
    expected_ends.assign(file.end->record_counts().begin(), file.end->record_counts().end());
  } else if (buffers) {
    for (OpenBuffers::Stream& open : buffers->streams) {
      file.chunks[expected_ends.size()].push_back(
          {open.first_record, open.end_record, 0, std::move(open.chunk)});
      expected_ends.push_back(open.end_record);
    }
    for (OpenBuffers::Stream& page : buffers->tail) {
      AddToSummary({page.first_record, page.end_record, 0, std::move(page.chunk)}, file);
    }
  }
  expected_ends.resize(std::min<size_t>(expected_ends.size(), kMaxStreams));
  for (uint32_t stream = 0; stream < expected_ends.size(); ++stream) file.chunks[stream];
  const uint64_t summary_end = file.end ? file.end->summary_record_count() : 0;
  if (summary_end != 0) file.chunks[kSummaryStream];
  uint64_t missing = 0;
  for (auto& [stream, chunks] : file.chunks) {
    const uint64_t expected_end = stream < expected_ends.size() ? expected_ends[stream] : 0;
    missing += Arrange(chunks, stream == kSummaryStream ? summary_end : expected_end);
  }
  return missing;
}

std::string Describe(const Damage& damage) {
  return absl::StrFormat("%s at byte %d: %s",
                         absl::IsOutOfRange(damage.cause) ? "cut short" : "corrupt", damage.offset,
                         damage.cause.message());
}

void AssessLosses(TraceFile& file, const std::optional<OpenBuffers>& buffers,
                  const std::optional<Damage>& damage, uint64_t missing_records) {
  const uint32_t pid = file.process.pid();
  const auto lose = [&](WarningCode code, const std::string& cause) {
    file.warnings.push_back(Warning(code, pid, absl::StrCat(file.path.string(), ": ", cause)));
  };
  const bool cut = damage && absl::IsOutOfRange(damage->cause);
  const WarningCode damage_code =
      cut ? WarningCode("truncated_trace") : WarningCode("corrupt_trace");
  const std::string loss = file.end ? file.end->loss() : buffers ? buffers->loss : "";
  if (!loss.empty()) lose("events_lost", loss);

  if (!file.end && buffers && buffers->damaged) {
    lose("corrupt_trace",
         absl::StrCat("its buffers file ", buffers->path.string(),
                      " is cut, corrupt or unreadable, so the last events are missing"));
  }
  const bool lacks_end = !file.end && !buffers;
  if (damage && (lacks_end || missing_records > 0 || damage->offset == 0)) {
    lose(damage_code, Describe(*damage));
  } else if (lacks_end) {
    lose("truncated_trace",
         "cut short: it has no end, and the .buffers file with its last events is not there");
  } else if (missing_records > 0) {
    lose("corrupt_trace", absl::StrFormat("corrupt: %d records are missing", missing_records));
  } else if (damage && file.end && file.end->kind() == trace::EXITED && loss.empty()) {
    // After a kill or an exec, damage that lost nothing is only a write that was interrupted.
    lose("corrupt_trace", Describe(*damage) + "; no event is missing");
    file.warnings.back().events_lost = false;
  }
}

std::optional<trace::Process> ReadProcess(const FrameReader& reader) {
  const absl::StatusOr<Frame> frame = reader.Read(0);
  trace::Process process;
  if (!frame.ok() || frame->header.type != FrameType::kProcess || !ParseFrame(*frame, process)) {
    return std::nullopt;
  }
  // The recorder that wrote the trace may have masked less, or nothing.
  MaskCommand(*process.mutable_argv());
  return process;
}

// On a shared file system, a lock may be another host's, whose time ours says nothing of.
bool IsOfAnotherHost(const trace::Process& process) {
  char buffer[64];
  const std::string_view boot_id = sys::ReadFile("/proc/sys/kernel/random/boot_id", buffer);
  return !boot_id.empty() && !boot_id.starts_with(process.boot_id());
}

std::optional<OpenBuffers> BuffersOf(const std::filesystem::path& path,
                                     const trace::Process& process) {
  if (const auto found = FindBuffersFile(path, process)) return ReadOpenBuffers(*found);
  OpenBuffers unusable;
  unusable.path = std::filesystem::path(path).replace_extension(kBuffersSuffix);
  unusable.damaged = true;
  return sys::Exists(unusable.path.c_str()) ? std::optional(unusable) : std::nullopt;
}

}  // namespace

absl::StatusOr<TraceFile> OpenTrace(const std::filesystem::path& path, Verify verify) {
  const auto refuse = [&](absl::StatusCode code, absl::string_view cause) {
    return absl::Status(code, absl::StrCat(path.string(), ": ", cause));
  };
  // The buffers are copied first: what leaves them later is then sure to be in the trace.
  const std::optional<trace::Process> process = PeekProcess(path);
  std::optional<OpenBuffers> buffers = process ? BuffersOf(path, *process) : std::nullopt;

  const FrameReader reader(path);
  if (!reader.status().ok()) return refuse(reader.status().code(), reader.status().message());
  if (reader.size_bytes() == 0) {
    return refuse(absl::StatusCode::kOutOfRange, "the file is empty");
  }
  TraceFile file;
  file.path = path;
  file.size_bytes = reader.size_bytes();
  file.process = process.value_or(ProcessFromName(path));
  std::optional<Damage> damage = Scan(reader, verify, file);
  if (damage && absl::IsUnimplemented(damage->cause)) {
    return refuse(damage->cause.code(), damage->cause.message());
  }
  if (!process && (!damage || damage->offset != 0)) {
    damage = {0, absl::DataLossError("the process is not described")};
  }
  if (!process && file.chunks.empty()) {
    const bool cut = absl::IsOutOfRange(damage->cause);
    return refuse(damage->cause.code(),
                  absl::StrCat(cut ? "" : "not a truepeak trace, or ", Describe(*damage)));
  }
  if (buffers && !file.end) {
    file.buffers_path = buffers->path;
    file.running_at_ns = buffers->running_at_ns;
    if (file.running_at_ns && IsOfAnotherHost(file.process)) file.running_at_ns = kUnknownTimeNs;
    buffers->damaged |= !file.running_at_ns && EndsBeforeTrace(*buffers, file);
  }
  const uint64_t missing_records = ArrangeStreams(file, buffers);
  AssessLosses(file, buffers, damage, missing_records);
  return file;
}

std::optional<trace::Process> PeekProcess(const std::filesystem::path& path) {
  return ReadProcess(FrameReader(path));
}

trace::Process ProcessFromName(const std::filesystem::path& path) {
  const std::vector<std::string> parts = absl::StrSplit(path.stem().string(), '-');
  trace::Process process;
  uint32_t pid = 0;
  uint32_t sequence = 0;
  if (parts.size() >= 3 && absl::SimpleAtoi(parts.end()[-2], &pid) &&
      absl::SimpleAtoi(parts.back(), &sequence)) {
    const std::string place = absl::StrJoin(parts.begin(), parts.end() - 2, "-");
    const size_t separator = place.rfind(kPidNamespaceSeparator);
    uint64_t pid_namespace = 0;
    const bool is_nested =
        separator != place.npos && absl::SimpleAtoi(place.substr(separator + 1), &pid_namespace);
    process.set_host(is_nested ? place.substr(0, separator) : place);
    process.set_pid_namespace(is_nested ? pid_namespace : 0);
    process.set_pid(pid);
    process.set_sequence(sequence);
  }
  return process;
}

bool ReadChunk(const TraceFile& file, const ChunkLocation& location,
               google::protobuf::MessageLite& chunk) {
  if (!location.from_buffers.empty()) return chunk.ParseFromString(location.from_buffers);
  const absl::StatusOr<Frame> frame = FrameReader(file.path).Read(location.offset);
  return frame.ok() && ParseFrame(*frame, chunk);
}

}  // namespace truepeak
