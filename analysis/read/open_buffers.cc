#include "analysis/read/open_buffers.h"

#include <fcntl.h>
#include <sys/file.h>

#include <memory>

#include "base/clock.h"
#include "base/sys.h"
#include "proto/chunk_encoder.h"

namespace truepeak {
namespace {

int OpenForReading(const std::filesystem::path& path) {
  return sys::Open(path.c_str(), O_RDONLY | O_NONBLOCK);
}

}  // namespace

bool IsBeingWritten(int fd) {
  if (flock(fd, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(fd, LOCK_UN);
  return false;
}

bool ReadTail(int fd, Slot& slot, ChunkEncoder& encoder, std::vector<OpenBuffers::Stream>& tail) {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    uint64_t version = 0;
    uint64_t version_afterwards = 0;
    BuffersHeader header;
    bool whole = sys::ReadAt(fd, &version, sizeof version, offsetof(BuffersHeader, tail_version)) &&
                 ReadBuffersHeader(fd, &header);
    tail.clear();
    for (size_t i = 0; whole && i < header.tail().page_count; ++i) {
      const uint64_t first = tail.empty() ? header.tail().first_record : tail.back().end_record;
      whole = ReadTailPage(fd, header.tail().pages[i], first, &slot);
      if (!whole) break;
      tail.push_back({first, slot.end_record,
                      std::string(encoder.Encode({slot.records, slot.size()}).message)});
    }
    sys::ReadAt(fd, &version_afterwards, sizeof version, offsetof(BuffersHeader, tail_version));
    if (version_afterwards == version) return whole;
  }
  tail.clear();
  return false;
}

std::optional<std::filesystem::path> FindBuffersFile(const std::filesystem::path& trace_path,
                                                     const trace::Process& process) {
  const auto beside = std::filesystem::path(trace_path).replace_extension(kBuffersSuffix);
  for (const std::filesystem::path& path : {beside, {process.buffers_path()}}) {
    const sys::Descriptor file(OpenForReading(path));
    BuffersHeader header;
    if (file.ok() && ReadBuffersHeader(file.get(), &header) &&
        header.trace_id == process.trace_id()) {
      return path;
    }
  }
  return std::nullopt;
}

OpenBuffers ReadOpenBuffers(const std::filesystem::path& path) {
  OpenBuffers buffers;
  buffers.path = path;
  const sys::Descriptor file(OpenForReading(path));
  if (IsBeingWritten(file.get())) buffers.running_at_ns = ClockNs();
  BuffersHeader header;
  buffers.damaged = !ReadBuffersHeader(file.get(), &header);
  if (buffers.damaged) return buffers;
  buffers.loss = header.loss_text();

  const auto slot = std::make_unique<Slot>();
  const auto encoder = std::make_unique<ChunkEncoder>();
  buffers.streams.resize(header.stream_count);
  for (uint32_t stream = 0; stream < buffers.streams.size(); ++stream) {
    if (!ReadSlot(file.get(), stream, slot.get())) {
      buffers.damaged = true;
      continue;
    }
    buffers.streams[stream] = {slot->first_record, slot->end_record,
                               std::string(encoder->Encode({slot->records, slot->size()}).message)};
  }
  buffers.damaged |= !ReadTail(file.get(), *slot, *encoder, buffers.tail);
  // A stream is counted before its first record is written.
  if (!buffers.running_at_ns && ReadSlot(file.get(), header.stream_count, slot.get())) {
    buffers.damaged |= slot->end_record != 0;
  }
  return buffers;
}

}  // namespace truepeak
