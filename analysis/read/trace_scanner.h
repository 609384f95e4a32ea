#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/read/frame_reader.h"
#include "analysis/read/limits.h"
#include "analysis/read/open_buffers.h"
#include "analysis/read/trace_file.h"

namespace truepeak {

// With kDefinitions, damage to chunks that define no stacks may go unnoticed until they are read.
enum class Verify : uint8_t { kAll, kDefinitions };

// Makes the table of contents of a trace from its frames and its open buffers, and keeps it up to
// date while the trace grows. A finished trace needs just one update.
class TraceScanner {
 public:
  explicit TraceScanner(const std::filesystem::path& path, Verify verify = Verify::kAll);

  // Takes in all that the process had done by `now_ns`, or stops after `most_bytes` of new frames.
  // Fails, with the file and the cause, only when nothing can be read. Other damage is a warning.
  absl::Status Update(uint64_t now_ns, uint64_t most_bytes = UINT64_MAX);

  // The last update stopped early, so file() must not be read yet.
  bool is_behind() const { return is_behind_; }
  // The scan has met a limit, and will never reach the trace's End.
  bool has_stopped() const { return has_stopped_; }
  // Whether the last update found the process's buffers file.
  bool has_buffers() const { return buffers_ && buffers_->is_readable; }
  // This count changes whenever an update finds new records.
  uint64_t record_count() const { return record_count_; }
  // While this number stays the same, the tail of a running summary trace has only been added to.
  uint64_t tail_version() const { return buffers_ ? buffers_->tail_version : 0; }

  TraceFile& file() { return file_; }
  const TraceFile& file() const { return file_; }

 private:
  struct Damage {
    uint64_t offset;
    absl::Status cause;
  };

  void CopyBuffers(uint64_t now_ns);
  void RemoveCopies();
  std::optional<Damage> Scan(const FrameReader& reader, uint64_t most_bytes);
  bool AddFrame(const Frame& frame);
  void AddCopy(uint32_t stream, const ChunkLocation& copy);
  uint64_t ArrangeStreams();
  void AssessLosses(const std::optional<Damage>& damage, uint64_t missing_records);

  TraceFile file_;
  Verify verify_;
  bool is_described_ = false;
  std::optional<OpenBuffers> buffers_;
  // By stream: the trace's chunks that AddCopy replaced with copies. RemoveCopies restores them.
  std::map<uint32_t, std::vector<ChunkLocation>> displaced_;
  // The file offset of the next frame to scan.
  uint64_t offset_ = 0;
  ScanLimits limits_;
  // The first damage that the scan skipped, or the damage that stopped the scan for good.
  std::optional<Damage> damage_;
  bool has_stopped_ = false;
  bool is_behind_ = false;
  uint64_t record_count_ = 0;
};

// The table of contents of a trace as it is now. It fails as TraceScanner::Update does.
absl::StatusOr<TraceFile> OpenTrace(const std::filesystem::path& path,
                                    Verify verify = Verify::kAll);

}  // namespace truepeak
