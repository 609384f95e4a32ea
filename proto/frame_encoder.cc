#include "proto/frame_encoder.h"

#include <sys/wait.h>

#include <cstring>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

constexpr int kUsualLevel = 1;
// About a seventh of the time, for a quarter more bytes.
constexpr int kHurriedLevel = -16;

// The usual level takes some 4 ticks a record: too much for a thread that does little but allocate.
int LevelFor(uint64_t elapsed_ticks, size_t record_count) {
  constexpr uint64_t kHurriedTicksPerRecord = 32;
  return elapsed_ticks < kHurriedTicksPerRecord * record_count ? kHurriedLevel : kUsualLevel;
}

FrameHeader HeaderFor(FrameType type) {
  FrameHeader header{};
  std::memcpy(header.magic, kFrameMagic.data(), sizeof header.magic);
  header.version = kFormatVersion;
  header.type = type;
  return header;
}

}  // namespace

Ending Ending::FromWaitStatus(int status, uint64_t time_ns) {
  if (WIFSIGNALED(status)) {
    return {field::EndKind::kSignaled, static_cast<uint32_t>(WTERMSIG(status)), time_ns};
  }
  return {field::EndKind::kExited, static_cast<uint32_t>(WEXITSTATUS(status)), time_ns};
}

std::string_view FrameEncoder::ProcessFrame(std::string_view message) {
  return Frame(HeaderFor(FrameType::kProcess), message, kUsualLevel);
}

std::string_view FrameEncoder::ChunkFrame(uint32_t stream, uint64_t first_record,
                                          std::span<const Record> records) {
  FrameHeader header = HeaderFor(FrameType::kChunk);
  header.stream = stream;
  header.first_record = first_record;
  header.record_count = records.size();
  const std::string_view message = chunk_encoder_.Encode(records);
  return Frame(header, message, LevelFor(chunk_encoder_.elapsed_ticks(), records.size()));
}

std::string_view FrameEncoder::EndFrame(const Ending& ending,
                                        std::span<const uint64_t> record_counts,
                                        std::string_view loss, uint64_t summary_record_count) {
  MessageWriter end(end_message_);
  end.Uint(field::End::kKind, ending.kind)
      .Uint(field::End::kCode, ending.code)
      .Uint(field::End::kTimeNs, ending.time_ns)
      .Text(field::End::kLoss, loss);
  if (summary_record_count != 0) end.Uint(field::End::kSummaryRecordCount, summary_record_count);
  for (const uint64_t count : record_counts) end.Uint(field::End::kRecordCounts, count);
  return Frame(HeaderFor(FrameType::kEnd), end.view(), kUsualLevel);
}

std::span<char> FrameEncoder::Compress(std::string_view message, int level) {
  if (compressor_ == nullptr) return {};
  char* payload = frame_ + sizeof(FrameHeader);
  const size_t stored = ZSTD_compressCCtx(compressor_, payload, sizeof frame_ - sizeof(FrameHeader),
                                          message.data(), message.size(), level);
  return {payload, ZSTD_isError(stored) != 0 ? 0 : stored};
}

std::string_view FrameEncoder::Frame(FrameHeader header, std::string_view message, int level) {
  std::span<char> payload = Compress(message, level);
  if (payload.empty()) {
    // The context is kept, since making one runs cpuid, which traps in a virtual machine. Some
    // releases of zstd in the end try to shrink it, which fails for a static one.
    compressor_ = ZSTD_initStaticCCtx(compressor_memory_, sizeof compressor_memory_);
    payload = Compress(message, level);
    if (payload.empty()) return {};
  }
  header.stored_bytes = payload.size();
  header.expanded_bytes = message.size();
  header.payload_checksum = Checksum({payload.data(), payload.size()});
  header.header_checksum = HeaderChecksum(header);
  std::memcpy(frame_, &header, sizeof header);
  return {frame_, sizeof header + payload.size()};
}

}  // namespace truepeak
