#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ledger/model/warning.h"
#include "proto/summary_record.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Where a chunk is: in the trace, or copied from the open buffers.
struct ChunkLocation {
  uint64_t first_record = 0;
  uint64_t end_record = 0;
  uint64_t offset = 0;
  std::string from_buffers;
  // It is known to define no part of a stack.
  bool is_plain = false;
};

// As `running_at_ns`: the process is on another host. It is later than any event.
inline constexpr uint64_t kUnknownTimeNs = INT64_MAX;

// The verified table of contents of one process's trace. It holds no events and no descriptor.
struct TraceFile {
  std::filesystem::path path;
  uint64_t size_bytes = 0;
  trace::Process process;
  std::optional<trace::End> end;
  // Where the last events came from, if the trace has no end.
  std::filesystem::path buffers_path;
  // Set if the process is running. Later events are left out, since some streams would lack theirs.
  std::optional<uint64_t> running_at_ns;
  // By stream: in order, each record at most once.
  std::map<uint32_t, std::vector<ChunkLocation>> chunks;
  std::vector<Warning> warnings;

  std::string id() const { return path.stem(); }
  bool has_summary() const { return chunks.contains(kSummaryStream); }
};

// With kDefinitions, damage to plain chunks may go unnoticed until they are read.
enum class Verify : uint8_t { kAll, kDefinitions };

// Fails, with the file and the cause, only when nothing can be read. Other damage is a warning.
absl::StatusOr<TraceFile> OpenTrace(const std::filesystem::path& path,
                                    Verify verify = Verify::kAll);

// Only the Process message, which is cheap.
std::optional<trace::Process> PeekProcess(const std::filesystem::path& path);

// What the name of a trace or buffers file says: host, pid namespace, pid and sequence, or nothing.
trace::Process ProcessFromName(const std::filesystem::path& path);

// False if it has become unreadable, or is not a valid message.
bool ReadChunk(const TraceFile& file, const ChunkLocation& location,
               google::protobuf::MessageLite& chunk);

}  // namespace truepeak
