#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "proto/chunk_encoder.h"
#include "proto/trace.pb.h"

namespace truepeak {

// A copy of what a killed or running process has not yet written to its trace.
struct OpenBuffers {
  struct Stream {
    uint64_t first_record = 0;
    uint64_t end_record = 0;
    // An encoded Chunk.
    std::string chunk;
  };

  std::filesystem::path path;
  // Set if the process was running: all that it had done by this time is in the trace or here.
  std::optional<uint64_t> running_at_ns;
  // Indexed by stream.
  std::vector<Stream> streams;
  // The end of its summary, in order. It replaces those records in the trace.
  std::vector<Stream> tail;
  // The recorder's own word that events are missing.
  std::string loss;
  // The file could not be read whole.
  bool damaged = false;
};

// Whether the process of an open buffers file is running.
bool IsBeingWritten(int fd);

// False if the file is damaged. A running process may rewrite the tail meanwhile.
bool ReadTail(int fd, Slot& slot, ChunkEncoder& encoder, std::vector<OpenBuffers::Stream>& tail);

// The buffers file of a trace: the one beside it, or else the one it names. Nothing if there is no
// such file, or it belongs to another trace.
std::optional<std::filesystem::path> FindBuffersFile(const std::filesystem::path& trace_path,
                                                     const trace::Process& process);

OpenBuffers ReadOpenBuffers(const std::filesystem::path& path);

}  // namespace truepeak
