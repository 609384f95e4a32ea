#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace truepeak {

// Raised whenever an older reader would get a figure wrong.
inline constexpr uint16_t kFormatVersion = 2;

// What an earlier version wrote means the same in each later one, so one reader serves them all.
constexpr bool IsKnownFormat(uint32_t version) { return version >= 1 && version <= kFormatVersion; }

inline constexpr std::string_view kFrameMagic = "\x89TPK";
inline constexpr std::string_view kTraceSuffix = ".trace";

// No payload is larger, stored or expanded. Readers refuse a frame that claims to be.
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 20;

enum class FrameType : uint16_t {
  kProcess = 1,
  kChunk = 2,
  kEnd = 3,
  // A chunk that defines no part of a stack, so a reader of definitions need not expand it.
  kPlainChunk = 4,
};

// Precedes each zstd-compressed message of a trace. The places of `magic`, `version` and
// `header_checksum` are the same in every version.
struct FrameHeader {
  char magic[4];
  uint16_t version;
  FrameType type;
  uint32_t stored_bytes;
  uint32_t expanded_bytes;
  // For a chunk: which records of which stream it holds.
  uint32_t stream;
  uint32_t record_count;
  uint64_t first_record;
  uint32_t payload_checksum;
  uint32_t header_checksum;

  bool is_chunk() const { return type == FrameType::kChunk || type == FrameType::kPlainChunk; }
};
static_assert(sizeof(FrameHeader) == 40 && std::endian::native == std::endian::little);

uint32_t Checksum(std::string_view data);

// The checksum of all fields before `header_checksum`.
uint32_t HeaderChecksum(const FrameHeader& header);

}  // namespace truepeak
