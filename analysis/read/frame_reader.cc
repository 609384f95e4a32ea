#include "analysis/read/frame_reader.h"

#include <fcntl.h>
#include <zstd.h>

#include <cstring>
#include <memory>

#include "absl/strings/str_format.h"

namespace truepeak {

// Non-blocking, or a named pipe in the folder would hang the reader.
FrameReader::FrameReader(const std::filesystem::path& path)
    : file_(sys::Open(path.c_str(), O_RDONLY | O_NONBLOCK)) {
  struct stat info {};
  if (!file_.ok()) {
    status_ = absl::NotFoundError(std::strerror(-file_.get()));
  } else if (sys::Stat(file_.get(), &info) < 0 || !S_ISREG(info.st_mode)) {
    status_ = absl::InvalidArgumentError("it is not a regular file");
  }
  size_bytes_ = info.st_size;
}

absl::StatusOr<Frame> FrameReader::Read(uint64_t offset) const {
  Frame frame{};
  FrameHeader& header = frame.header;
  const size_t available = std::min<uint64_t>(sizeof header, size_bytes_ - offset);
  if (offset >= size_bytes_ || !sys::ReadAt(file_.get(), &header, available, offset)) {
    return absl::OutOfRangeError("the file ends early");
  }
  if (!kFrameMagic.starts_with({header.magic, std::min(available, sizeof header.magic)})) {
    return absl::DataLossError("no frame starts there");
  }
  if (available < sizeof header) return absl::OutOfRangeError("the file ends inside a frame");

  const bool intact = header.header_checksum == HeaderChecksum(header);
  if (header.version > kFormatVersion && (intact || offset == 0)) {
    return absl::UnimplementedError(absl::StrFormat(
        "%s a newer version of truepeak: it has format %d, and this one reads up to %d. Upgrade "
        "truepeak",
        intact ? "it is from" : "it is corrupt, or from", header.version, kFormatVersion));
  }
  if (!intact) return absl::DataLossError("a frame header fails its checksum");
  if (header.stored_bytes > kMaxPayloadBytes || header.expanded_bytes > kMaxPayloadBytes) {
    return absl::DataLossError(
        absl::StrFormat("a frame is larger than the limit of %d bytes", kMaxPayloadBytes));
  }
  frame.payload.resize(header.stored_bytes);
  if (offset + frame.size_bytes() > size_bytes_ ||
      !sys::ReadAt(file_.get(), frame.payload.data(), header.stored_bytes,
                   offset + sizeof header)) {
    return absl::OutOfRangeError("the file ends inside a frame");
  }
  if (Checksum(frame.payload) != header.payload_checksum) {
    return absl::DataLossError("a frame fails its checksum");
  }
  return frame;
}

absl::StatusOr<Frame> FrameReader::Skim(uint64_t offset) const {
  const auto read_header = [&](uint64_t at, FrameHeader& header) {
    return at < size_bytes_ && sys::ReadAt(file_.get(), &header, sizeof header, at) &&
           IsKnownFormat(header.version) && header.header_checksum == HeaderChecksum(header);
  };
  Frame frame{};
  FrameHeader next{};
  // Require a valid next header: a frame that a kill cut short may have an End appended inside it.
  const bool may_pass = read_header(offset, frame.header) &&
                        frame.header.type == FrameType::kPlainChunk &&
                        read_header(offset + frame.size_bytes(), next);
  return may_pass ? frame : Read(offset);
}

uint64_t FrameReader::NextCandidate(uint64_t offset) const {
  constexpr size_t kStride = 16 * 1024;
  std::string block;
  for (uint64_t start = offset + 1; start < size_bytes_; start += kStride) {
    block.resize(std::min<uint64_t>(kStride + kFrameMagic.size() - 1, size_bytes_ - start));
    if (!sys::ReadAt(file_.get(), block.data(), block.size(), start)) break;
    if (const size_t found = block.find(kFrameMagic); found != std::string::npos) {
      return start + found;
    }
  }
  return size_bytes_;
}

bool ParseFrame(const Frame& frame, google::protobuf::MessageLite& message) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                &ZSTD_freeDCtx);
  thread_local std::string expanded;
  expanded.resize(frame.header.expanded_bytes);
  const size_t size = ZSTD_decompressDCtx(context.get(), expanded.data(), expanded.size(),
                                          frame.payload.data(), frame.payload.size());
  return size == expanded.size() && message.ParseFromString(expanded);
}

}  // namespace truepeak
