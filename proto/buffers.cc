#include "proto/buffers.h"

#include "base/sys.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

bool IsWellFormed(const Slot& slot, uint32_t last_kind) {
  size_t i = 0;
  while (i < slot.size()) {
    const Record& record = slot.records[i];
    if (record.kind() == 0 || record.kind() > last_kind) return false;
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
         IsKnownFormat(header->version) && header->stream_count <= kMaxStreams &&
         header->tail().page_count <= std::size(header->tail().pages);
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

  // A flush during the copy may have overwritten the records, but then they are in the trace.
  const bool flushed = first_afterwards != first;
  slot->first_record = first_afterwards;
  slot->end_record = flushed ? first_afterwards : end;
  return flushed || (copied && IsWellFormed(*slot, field::RecordKind::kStack));
}

bool ReadTailPage(int fd, uint32_t stream, uint64_t first_record, Slot* slot) {
  const uint64_t offset = SlotOffset(stream);
  uint64_t count = 0;
  if (!sys::ReadAt(fd, &count, sizeof count, offset + offsetof(TailPage, count)) ||
      count > Slot::kCapacity) {
    return false;
  }
  slot->first_record = first_record;
  slot->end_record = first_record + count;
  return sys::ReadAt(fd, slot->records, count * sizeof(Record),
                     offset + offsetof(TailPage, records)) &&
         IsWellFormed(*slot, field::RecordKind::kKeep);
}

std::span<const Record> WholeRecords(std::span<const Record> records, size_t limit) {
  if (records.size() <= limit) return records;
  size_t whole = 0;
  for (size_t end = 0; end < limit;) {
    const Record& record = records[end];
    end += record.kind() == field::RecordKind::kEvent ? RecordsForEvent(record.size()) : 1;
    if (end <= limit && record.kind() != field::RecordKind::kStack) whole = end;
  }
  return records.first(whole);
}

}  // namespace truepeak
