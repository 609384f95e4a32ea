#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "proto/buffers.h"
#include "proto/seal.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Plants a running process in a folder: a trace, and a locked buffers file that takes its events
// first, as with the recorder. A tick is a nanosecond.
class RunningTrace {
 public:
  static constexpr uint32_t kStreamCount = 3;

  // `fields` are more of the Process message, in protobuf's text format.
  RunningTrace(const std::filesystem::path& folder, uint32_t pid, uint64_t start_ns,
               const std::string& fields = "");
  RunningTrace(const RunningTrace&) = delete;
  RunningTrace& operator=(const RunningTrace&) = delete;
  ~RunningTrace() { Kill(); }

  // The time and the stream of the events that follow. Each event takes a nanosecond.
  RunningTrace& At(uint64_t time_ns, uint32_t stream = 0);

  RunningTrace& Alloc(uint64_t address, uint64_t size_bytes, uint32_t stack = 0);
  RunningTrace& Free(uint64_t address);
  // An Event, in protobuf's text format.
  RunningTrace& Add(const std::string& event, uint32_t stack = 0);

  // Empties the present stream's buffer, and returns the frame that belongs in the trace.
  std::string TakeChunk();
  void Write(std::string_view bytes);
  void Flush() { Write(TakeChunk()); }

  // The process dies, and leaves its buffers file.
  void Kill();
  // The process dies, and its parent seals the trace.
  void End(trace::EndKind kind = trace::EXITED, uint32_t code = 0);

  const std::filesystem::path& path() const { return path_; }

 private:
  Slot& SlotFor(uint32_t stack);

  std::filesystem::path path_;
  std::filesystem::path buffers_path_;
  char* mapping_ = nullptr;
  uint32_t stream_ = 0;
  uint64_t next_ns_;
};

}  // namespace truepeak
