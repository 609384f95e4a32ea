#include "proto/buffers.h"

#include <algorithm>

#include "base/sys.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

// Copies `count` records from `offset`, and whatever follows them, since their length is unknown.
bool ReadRecords(int fd, uint64_t offset, uint64_t count, uint32_t last_kind, Slot* slot) {
  if (count > Slot::kWordCount) return false;
  const std::span words(slot->words, std::min(count * kWordsInARecord, Slot::kWordCount));
  return sys::ReadAt(fd, words.data(), words.size_bytes(), offset) &&
         IsRecordList(words, count, last_kind);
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
  const bool copied =
      ReadRecords(fd, offset + offsetof(Slot, words), end - first, field::RecordKind::kStack, slot);
  if (!sys::ReadAt(fd, &first_afterwards, sizeof first_afterwards, offset)) return false;

  // A flush during the copy may have overwritten the records, but then they are in the trace.
  const bool flushed = first_afterwards != first;
  slot->first_record = first_afterwards;
  slot->end_record = flushed ? first_afterwards : end;
  return flushed || copied;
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
  return ReadRecords(fd, offset + offsetof(TailPage, records), count, field::RecordKind::kKeep,
                     slot);
}

}  // namespace truepeak
