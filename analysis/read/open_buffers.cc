#include "analysis/read/open_buffers.h"

#include <fcntl.h>
#include <sys/file.h>

#include <memory>

#include "base/sys.h"
#include "proto/chunk_encoder.h"

namespace truepeak {
namespace {

int OpenForReading(const std::filesystem::path& path) {
  return sys::Open(path.c_str(), O_RDONLY | O_NONBLOCK);
}

// Allocate this on the heap: a slot and its encoder are too large for the stack.
struct SlotCopier {
  ChunkLocation Encode() {
    return {slot.first_record, slot.end_record, 0,
            std::string(encoder.Encode(slot.records()).message)};
  }

  Slot slot;
  ChunkEncoder encoder;
};

// Whether a slot has no new records, which is the usual case. Far cheaper than copying the slot.
bool SlotEndsAt(int fd, uint32_t stream, uint64_t end_record) {
  uint64_t end = 0;
  return sys::ReadAt(fd, &end, sizeof end, SlotOffset(stream) + offsetof(Slot, end_record)) &&
         end == end_record;
}

// False if the file is damaged. It tries again if the process rewrites the tail meanwhile.
bool CopyTail(int fd, SlotCopier& copier, OpenBuffers& buffers) {
  const auto read_version = [fd](uint64_t& version) {
    return sys::ReadAt(fd, &version, sizeof version, offsetof(BuffersHeader, tail_version));
  };
  std::vector<ChunkLocation>& tail = buffers.tail;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    BuffersHeader header;
    bool whole = read_version(buffers.tail_version) && ReadBuffersHeader(fd, &header);
    tail.clear();
    for (size_t i = 0; whole && i < header.tail().page_count; ++i) {
      const uint64_t first = tail.empty() ? header.tail().first_record : tail.back().end_record;
      whole = ReadTailPage(fd, header.tail().pages[i], first, &copier.slot);
      if (whole) tail.push_back(copier.Encode());
    }
    uint64_t version_afterwards = 0;
    read_version(version_afterwards);
    if (version_afterwards == buffers.tail_version) return whole;
  }
  tail.clear();
  return false;
}

}  // namespace

bool IsBeingWritten(int fd) {
  if (flock(fd, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(fd, LOCK_UN);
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

void OpenBuffers::Update(const std::filesystem::path& buffers_path, uint64_t now_ns) {
  path = buffers_path;
  const sys::Descriptor file(OpenForReading(path));
  running_at_ns = IsBeingWritten(file.get()) ? std::optional(now_ns) : std::nullopt;
  BuffersHeader header;
  is_readable = ReadBuffersHeader(file.get(), &header);
  damaged = !is_readable;
  if (damaged) return;
  loss = header.loss_text();

  thread_local const auto copier = std::make_unique<SlotCopier>();
  streams.resize(header.stream_count);
  for (uint32_t stream = 0; stream < streams.size(); ++stream) {
    const uint64_t known_end = streams[stream].end_record;
    if (known_end != 0 && SlotEndsAt(file.get(), stream, known_end)) continue;
    const bool is_whole = ReadSlot(file.get(), stream, &copier->slot);
    streams[stream] = is_whole ? copier->Encode() : ChunkLocation();
    damaged |= !is_whole;
  }
  damaged |= !CopyTail(file.get(), *copier, *this);
  // The header counts a stream before its first record, so a record beyond the count means damage.
  if (!running_at_ns && ReadSlot(file.get(), header.stream_count, &copier->slot)) {
    damaged |= copier->slot.end_record != 0;
  }
}

}  // namespace truepeak
