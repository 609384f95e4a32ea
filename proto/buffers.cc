#include "proto/buffers.h"

#include "base/sys.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

bool IsWellFormed(const Slot& slot) {
  size_t i = 0;
  while (i < slot.size()) {
    const Record& record = slot.records[i];
    if (record.kind() == 0 || record.kind() > field::RecordKind::kStack) return false;
    if (record.kind() != field::RecordKind::kEvent) {
      ++i;
      continue;
    }
    constexpr uint64_t kMaxEventField = 2047;
    if (record.size() > kMaxEventBytes || record.address == 0 || record.address > kMaxEventField) {
      return false;
    }
    i += RecordsForEvent(record.size());
  }
  return i == slot.size();
}

}  // namespace

bool ReadBuffersHeader(int fd, BuffersHeader* header) {
  return sys::ReadAt(fd, header, sizeof *header, 0) &&
         std::string_view(header->magic, sizeof header->magic) == kBuffersMagic &&
         header->version == kFormatVersion && header->stream_count <= kMaxStreams;
}

bool ReadSlot(int fd, uint32_t stream, Slot* slot) {
  const uint64_t offset = SlotOffset(stream);
  uint64_t first = 0;
  uint64_t end = 0;
  uint64_t first_afterwards = 0;
  if (!sys::ReadAt(fd, &first, sizeof first, offset) ||
      !sys::ReadAt(fd, &end, sizeof end, offset + sizeof first)) {
    return false;
  }
  const bool copied = end - first <= Slot::kCapacity &&
                      sys::ReadAt(fd, slot->records, (end - first) * sizeof(Record),
                                  offset + offsetof(Slot, records));
  if (!sys::ReadAt(fd, &first_afterwards, sizeof first_afterwards, offset)) return false;

  // A flush in between may have overwritten the copy, but then its records are in the trace.
  const bool flushed = first_afterwards != first;
  slot->first_record = first_afterwards;
  slot->end_record = flushed ? first_afterwards : end;
  return flushed || (copied && IsWellFormed(*slot));
}

}  // namespace truepeak
