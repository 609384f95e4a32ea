#include "proto/records.h"

namespace truepeak {

bool IsRecordList(std::span<const uint64_t> words, size_t count, uint32_t last_kind) {
  constexpr uint64_t kMaxEventField = 2047;
  if (count != 0 && (words.empty() || ShortRecord::Is(words[0]))) return false;
  size_t at = 0;
  while (count != 0) {
    if (at == words.size()) return false;
    if (ShortRecord::Is(words[at])) [[likely]] {
      // No word is higher than that of a free, which has no size.
      if (words[at] > ShortRecord::Free((uint64_t{1} << ShortRecord::kAddressBits) - 1).word) {
        return false;
      }
      ++at;
      --count;
      continue;
    }
    const size_t room = (words.size() - at) / kWordsInARecord;
    if (room == 0) return false;
    const Record record{words[at], words[at + 1], words[at + 2]};
    if (record.kind() == 0 || record.kind() > last_kind) return false;
    const size_t length = record.length();
    if (length > std::min(room, count)) return false;
    if (record.kind() == field::RecordKind::kEvent &&
        (record.size() > kMaxEventBytes || record.address == 0 ||
         record.address > kMaxEventField)) {
      return false;
    }
    at += length * kWordsInARecord;
    count -= length;
  }
  return true;
}

std::span<const Record> WholeRecords(std::span<const Record> records, size_t limit) {
  if (records.size() <= limit) return records;
  size_t whole = 0;
  for (size_t end = 0; end < limit;) {
    const Record& record = records[end];
    end += record.length();
    if (end <= limit && record.kind() != field::RecordKind::kStack) whole = end;
  }
  return records.first(whole);
}

}  // namespace truepeak
