#include "proto/frame.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace truepeak {

uint32_t Checksum(std::string_view data) { return XXH32(data.data(), data.size(), /*seed=*/0); }

uint32_t HeaderChecksum(const FrameHeader& header) {
  return Checksum({reinterpret_cast<const char*>(&header), offsetof(FrameHeader, header_checksum)});
}

}  // namespace truepeak
