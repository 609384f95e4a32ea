#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/read/trace_file.h"

namespace truepeak {

// A copy of what a killed or running process has not yet written to its trace.
struct OpenBuffers {
  // Copies again what has changed. `now_ns` must not be later than the call.
  void Update(const std::filesystem::path& buffers_path, uint64_t now_ns);

  std::filesystem::path path;
  // Set if the process was running. All its events up to this time are in the trace or this copy.
  std::optional<uint64_t> running_at_ns;
  std::vector<ChunkLocation> streams;  // Indexed by stream.
  // The end of a summary trace, in order. It replaces the same records in the trace.
  std::vector<ChunkLocation> tail;
  // The recorder changes this number when it rewrites the tail, but not when it appends.
  uint64_t tail_version = 0;
  // The recorder's own message about events that it lost, if any.
  std::string loss;
  bool is_readable = false;  // Whether the header could be read.
  bool damaged = false;      // Whether some part of the file could not be read.
};

// Whether the process of an open buffers file is running.
bool IsBeingWritten(int fd);

// The buffers file of a trace: the one beside it, or else the one it names. Nothing if there is no
// such file, or it belongs to another trace.
std::optional<std::filesystem::path> FindBuffersFile(const std::filesystem::path& trace_path,
                                                     const trace::Process& process);

}  // namespace truepeak
