#include "proto/seal.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/sys.h"

namespace truepeak {

int AppendFrame(int trace_fd, std::string_view frame) {
  return frame.empty() ? -ENOMEM : sys::Write(trace_fd, frame);
}

SealResult SealTrace(const char* trace_path, const char* buffers_path, const Ending& ending,
                     SealScratch& scratch) {
  const sys::Descriptor buffers(sys::Open(buffers_path, O_RDWR | O_NOFOLLOW));
  if (!buffers.ok()) return SealResult::kNothingToSeal;
  if (sys::Call(SYS_flock, buffers.get(), LOCK_EX | LOCK_NB) == -EWOULDBLOCK) {
    return SealResult::kStillRunning;
  }
  BuffersHeader header;
  const sys::Descriptor trace(sys::Open(trace_path, O_WRONLY | O_APPEND));
  if (!trace.ok() || !ReadBuffersHeader(buffers.get(), &header)) return SealResult::kFailed;

  const uint32_t stream_count = header.stream_count;
  Slot& slot = scratch.slot;
  for (uint32_t stream = 0; stream < stream_count; ++stream) {
    if (!ReadSlot(buffers.get(), stream, &slot)) return SealResult::kFailed;
    scratch.record_counts[stream] = slot.end_record;
    if (slot.size() == 0) continue;
    const std::string_view chunk =
        scratch.encoder.ChunkFrame(stream, slot.first_record, {slot.records, slot.size()});
    if (AppendFrame(trace.get(), chunk) < 0) return SealResult::kFailed;
  }
  const std::string_view end =
      scratch.encoder.EndFrame(ending, {scratch.record_counts, stream_count}, header.loss_text());
  if (AppendFrame(trace.get(), end) < 0) return SealResult::kFailed;
  sys::Unlink(buffers_path);
  return SealResult::kSealed;
}

}  // namespace truepeak
