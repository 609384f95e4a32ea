#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/sys.h"
#include "google/protobuf/message_lite.h"
#include "proto/frame.h"

namespace truepeak {

struct Frame {
  FrameHeader header;
  std::string payload;  // Still compressed.

  uint64_t size_bytes() const { return sizeof header + header.stored_bytes; }
};

// Reads the frames of a file that may be damaged anywhere, or still growing.
class FrameReader {
 public:
  explicit FrameReader(const std::filesystem::path& path);

  // An error if the file cannot be read at all.
  const absl::Status& status() const { return status_; }
  // The file's size when it was opened.
  uint64_t size_bytes() const { return size_bytes_; }

  // The frame at `offset`, with both checksums verified. The error is OutOfRange if the file ends
  // inside it, Unimplemented if it is of a newer version, and DataLoss otherwise.
  absl::StatusOr<Frame> Read(uint64_t offset) const;

  // As Read, but a plain chunk (one without stack definitions) that another frame follows comes
  // without its payload.
  absl::StatusOr<Frame> Skim(uint64_t offset) const;

  // The first place after `offset` where a frame may start, or the file's size.
  uint64_t NextCandidate(uint64_t offset) const;

 private:
  sys::Descriptor file_;
  absl::Status status_;
  uint64_t size_bytes_ = 0;
};

// Whether the payload expands to its stated size and is a valid message.
bool ParseFrame(const Frame& frame, google::protobuf::MessageLite& message);

}  // namespace truepeak
