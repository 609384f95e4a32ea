#include "proto/frame_encoder.h"

#include <sys/wait.h>

#include <cstring>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

constexpr int kCompressionLevel = 1;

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
  return Frame(HeaderFor(FrameType::kProcess), message);
}

std::string_view FrameEncoder::ChunkFrame(uint32_t stream, uint64_t first_record,
                                          std::span<const Record> records) {
  FrameHeader header = HeaderFor(FrameType::kChunk);
  header.stream = stream;
  header.first_record = first_record;
  header.record_count = records.size();
  return Frame(header, chunk_encoder_.Encode(records));
}

std::string_view FrameEncoder::EndFrame(const Ending& ending,
                                        std::span<const uint64_t> record_counts,
                                        std::string_view loss) {
  MessageWriter end(end_message_);
  end.Uint(field::End::kKind, ending.kind)
      .Uint(field::End::kCode, ending.code)
      .Uint(field::End::kTimeNs, ending.time_ns)
      .Text(field::End::kLoss, loss);
  for (const uint64_t count : record_counts) end.Uint(field::End::kRecordCounts, count);
  return Frame(HeaderFor(FrameType::kEnd), end.view());
}

std::string_view FrameEncoder::Frame(FrameHeader header, std::string_view message) {
  // A context kept across frames would in the end try to shrink itself, which a static one cannot.
  ZSTD_CCtx* compressor = ZSTD_initStaticCCtx(compressor_memory_, sizeof compressor_memory_);
  if (compressor == nullptr) return {};
  char* payload = frame_ + sizeof header;
  const size_t stored = ZSTD_compressCCtx(compressor, payload, sizeof frame_ - sizeof header,
                                          message.data(), message.size(), kCompressionLevel);
  if (ZSTD_isError(stored) != 0) return {};
  header.stored_bytes = stored;
  header.expanded_bytes = message.size();
  header.payload_checksum = Checksum({payload, stored});
  header.header_checksum = HeaderChecksum(header);
  std::memcpy(frame_, &header, sizeof header);
  return {frame_, sizeof header + stored};
}

}  // namespace truepeak
