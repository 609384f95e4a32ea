#include "proto/frame_encoder.h"

#include <sys/wait.h>

#include <cstring>

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

FrameHeader HeaderFor(FrameType type) {
  FrameHeader header{};
  std::memcpy(header.magic, kFrameMagic.data(), sizeof header.magic);
  header.version = kFormatVersion;
  header.type = type;
  return header;
}

}  // namespace

struct FrameEncoder::Effort {
  // How many bytes the search for repeated runs skips at a time, or 0.
  int stride = 0;
  // Whether the bytes outside repeated runs get Huffman codes.
  bool codes_bytes = true;
};

Ending Ending::FromWaitStatus(int status, uint64_t time_ns) {
  if (WIFSIGNALED(status)) {
    return {field::EndKind::kSignaled, static_cast<uint32_t>(WTERMSIG(status)), time_ns};
  }
  return {field::EndKind::kExited, static_cast<uint32_t>(WEXITSTATUS(status)), time_ns};
}

std::string_view FrameEncoder::ProcessFrame(std::string_view message) {
  return Frame(FrameType::kProcess, message);
}

std::string_view FrameEncoder::ChunkFrame(uint32_t stream, uint64_t first_record,
                                          RecordList records) {
  const EncodedChunk chunk = chunk_encoder_.Encode(records);
  FrameHeader header =
      HeaderFor(chunk.has_definitions ? FrameType::kChunk : FrameType::kPlainChunk);
  header.stream = stream;
  header.first_record = first_record;
  header.record_count = records.count;

  // Compresses in about a fifteenth of the time, to a third more bytes.
  constexpr Effort kHurried{.stride = 200, .codes_bytes = false};
  constexpr size_t kLeastPartBytes = 2048;
  const Effort effort = chunk.is_hurried ? kHurried : Effort{};
  for (const size_t end : chunk.part_ends) {
    const size_t start = header.expanded_bytes;
    if (end - start < kLeastPartBytes && end != chunk.message.size()) continue;
    if (!Compress({chunk.message.data() + start, end - start}, effort, header)) return {};
  }
  return Finish(header);
}

std::string_view FrameEncoder::EndFrame(const Ending& ending,
                                        std::span<const uint64_t> record_counts,
                                        std::string_view loss, uint64_t summary_record_count) {
  MessageWriter end(end_message_);
  end.Uint(field::End::kKind, ending.kind)
      .Uint(field::End::kCode, ending.code)
      .Uint(field::End::kTimeNs, ending.time_ns)
      .Text(field::End::kLoss, loss);
  if (ending.stopped) end.Uint(field::End::kStopped, 1);
  if (summary_record_count != 0) end.Uint(field::End::kSummaryRecordCount, summary_record_count);
  if (!ending.limits.empty()) end.Bytes(field::End::kLimits, ending.limits);
  for (const uint64_t count : record_counts) end.Uint(field::End::kRecordCounts, count);
  return Frame(FrameType::kEnd, end.view());
}

bool FrameEncoder::Compress(std::string_view part, const Effort& effort, FrameHeader& header) {
  const std::span<char> room = std::span(frame_).subspan(sizeof header + header.stored_bytes);
  const auto attempt = [&] {
    if (compressor_ == nullptr) return false;
    ZSTD_CCtx_setParameter(compressor_, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor_, ZSTD_c_targetLength, effort.stride);
    // 1 is on and 2 is off. The enumerators' names differ between releases of zstd.
    ZSTD_CCtx_setParameter(compressor_, ZSTD_c_literalCompressionMode, effort.codes_bytes ? 1 : 2);
    const size_t stored =
        ZSTD_compress2(compressor_, room.data(), room.size(), part.data(), part.size());
    if (ZSTD_isError(stored) != 0) return false;
    header.stored_bytes += stored;
    header.expanded_bytes += part.size();
    return true;
  };
  if (attempt()) return true;
  // Create the context only after a failure, since that runs cpuid, which is slow in a VM. It can
  // fail again later: some zstd releases try to shrink a context, which fails if it is static.
  compressor_ = ZSTD_initStaticCCtx(compressor_memory_, sizeof compressor_memory_);
  return attempt();
}

std::string_view FrameEncoder::Finish(FrameHeader header) {
  header.payload_checksum = Checksum({frame_ + sizeof header, header.stored_bytes});
  header.header_checksum = HeaderChecksum(header);
  std::memcpy(frame_, &header, sizeof header);
  return {frame_, sizeof header + header.stored_bytes};
}

std::string_view FrameEncoder::Frame(FrameType type, std::string_view message) {
  FrameHeader header = HeaderFor(type);
  return Compress(message, {}, header) ? Finish(header) : "";
}

}  // namespace truepeak
