#include "proto/seal.h"

#include <fcntl.h>
#include <sys/file.h>

#include <optional>
#include <utility>

#include "base/sys.h"
#include "proto/memory_limits.h"
#include "proto/summary_record.h"

namespace truepeak {
namespace {

bool LockOnceWriterIsGone(int fd) {
  // A reader takes the lock shared, for a moment, to see whether the process still runs.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    if (sys::Call(SYS_flock, fd, LOCK_EX | LOCK_NB) != -EWOULDBLOCK) return true;
    if (sys::Call(SYS_flock, fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK) return false;
    sys::Call(SYS_flock, fd, LOCK_UN);
    sys::Pause();
  }
  return false;
}

bool LacksFirstFrame(const char* trace_path) {
  const sys::Descriptor trace(sys::Open(trace_path, O_RDONLY | O_NONBLOCK));
  struct stat status {};
  if (sys::Stat(trace.get(), &status) < 0 || !S_ISREG(status.st_mode)) return false;
  // A kill can cut a write short, but only between pages.
  FrameHeader header;
  return status.st_size == 0 ||
         (sys::ReadAt(trace.get(), &header, sizeof header, 0) &&
          header.header_checksum == HeaderChecksum(header) &&
          std::cmp_less(status.st_size, sizeof header + header.stored_bytes));
}

bool NeverHadAnEvent(int buffers_fd, SealScratch& scratch) {
  const BuffersHeader& header = scratch.header;
  if (!ReadBuffersHeader(buffers_fd, &scratch.header) || !header.loss_text().empty() ||
      header.tail().page_count != 0 || header.tail().first_record != 0) {
    return false;
  }
  for (uint32_t stream = 0; stream < header.stream_count; ++stream) {
    if (!ReadSlot(buffers_fd, stream, &scratch.slot) || scratch.slot.end_record != 0) return false;
  }
  return true;
}

}  // namespace

bool DiscardIfUnstarted(const char* trace_path, const char* buffers_path, SealScratch& scratch) {
  const sys::Descriptor buffers(sys::Open(buffers_path, O_RDWR | O_NOFOLLOW));
  if (buffers.ok() && !LockOnceWriterIsGone(buffers.get())) return false;
  if (!LacksFirstFrame(trace_path) && !NeverHadAnEvent(buffers.get(), scratch)) return false;
  sys::Unlink(buffers_path);
  sys::Unlink(trace_path);
  return true;
}

int AppendFrame(int trace_fd, std::string_view frame) {
  return frame.empty() ? -ENOMEM : sys::Write(trace_fd, frame);
}

SealResult SealTrace(const char* trace_path, const char* buffers_path, Ending ending,
                     SealScratch& scratch) {
  const sys::Descriptor buffers(sys::Open(buffers_path, O_RDWR | O_NOFOLLOW));
  if (!buffers.ok()) return SealResult::kNothingToSeal;
  if (!LockOnceWriterIsGone(buffers.get())) return SealResult::kStillRunning;
  BuffersHeader& header = scratch.header;
  const sys::Descriptor trace(sys::Open(trace_path, O_WRONLY | O_APPEND));
  if (!trace.ok() || !ReadBuffersHeader(buffers.get(), &header)) return SealResult::kFailed;

  std::optional<LimitsReading> limits;
  if (ending.kind == field::EndKind::kSignaled) ending.limits = limits.emplace().message();

  const uint32_t stream_count = header.stream_count;
  Slot& slot = scratch.slot;
  const auto append_slot = [&](uint32_t stream) {
    return slot.records().count == 0 ||
           AppendFrame(trace.get(),
                       scratch.encoder.ChunkFrame(stream, slot.first_record, slot.records())) == 0;
  };
  for (uint32_t stream = 0; stream < stream_count; ++stream) {
    if (!ReadSlot(buffers.get(), stream, &slot) || !append_slot(stream)) return SealResult::kFailed;
    scratch.record_counts[stream] = slot.end_record;
  }
  uint64_t summary_end = header.tail().first_record;
  for (const uint16_t page : std::span(header.tail().pages, header.tail().page_count)) {
    if (!ReadTailPage(buffers.get(), page, summary_end, &slot) || !append_slot(kSummaryStream)) {
      return SealResult::kFailed;
    }
    summary_end = slot.end_record;
  }
  const std::string_view end = scratch.encoder.EndFrame(
      ending, {scratch.record_counts, stream_count}, header.loss_text(), summary_end);
  if (AppendFrame(trace.get(), end) < 0) return SealResult::kFailed;
  sys::Unlink(buffers_path);
  return SealResult::kSealed;
}

}  // namespace truepeak
