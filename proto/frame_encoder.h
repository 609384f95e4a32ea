#pragma once

#include <span>
#include <string_view>

#include "proto/chunk_encoder.h"
#include "proto/frame.h"

struct ZSTD_CCtx_s;

namespace truepeak {

// How a process ended, in the terms of the End message.
struct Ending {
  uint32_t kind = field::EndKind::kUnknownEnd;
  uint32_t code = 0;
  uint64_t time_ns = 0;
  bool stopped = false;
  // A MemoryLimits message, or empty.
  std::string_view limits{};

  static Ending FromWaitStatus(int status, uint64_t time_ns);
};

// Builds the frames of a trace. It is valid when zeroed, never allocates, and is too large for a
// stack. Each result is valid until the next call, and is empty if compression failed.
class FrameEncoder {
 public:
  std::string_view ProcessFrame(std::string_view message);
  std::string_view ChunkFrame(uint32_t stream, uint64_t first_record, RecordList records);
  std::string_view EndFrame(const Ending& ending, std::span<const uint64_t> record_counts,
                            std::string_view loss, uint64_t summary_record_count = 0);

 private:
  struct Effort;

  // Adds a zstd frame to the payload that `header` describes so far. False if that failed.
  bool Compress(std::string_view part, const Effort& effort, FrameHeader& header);
  std::string_view Finish(FrameHeader header);
  std::string_view Frame(FrameType type, std::string_view message);

  ZSTD_CCtx_s* compressor_ = nullptr;
  ChunkEncoder chunk_encoder_;
  char end_message_[kMaxStreams * 11 + 640];
  char frame_[320 * 1024];
  alignas(64) char compressor_memory_[768 * 1024];
};

}  // namespace truepeak
