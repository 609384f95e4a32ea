#include "proto/records.h"

namespace truepeak {

bool IsRecordList(std::span<const uint64_t> words, size_t count, uint32_t last_kind) {
  constexpr uint64_t kMaxEventField = 2047;
  if (count != 0 && (words.empty() || ShortRecord::Is(words[0]))) return false;
  size_t at = 0;
  while (count != 0) {
    if (at == words.size()) return false;
    if (ShortRecord::Is(words[at])) [[likely]] {
      ++at;
      --count;
      continue;
    }
    const size_t room = (words.size() - at) / kWordsInARecord;
    if (room == 0) return false;
    const Record record{words[at], words[at + 1], words[at + 2]};
    if (record.kind() == 0 || record.kind() > last_kind) return false;
    size_t length = 1;
    if (record.kind() == field::RecordKind::kEvent) {
      length = RecordsForEvent(record.size());
      if (record.size() > kMaxEventBytes || record.address == 0 ||
          record.address > kMaxEventField || length > room || length > count) {
        return false;
      }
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
    end += record.kind() == field::RecordKind::kEvent ? RecordsForEvent(record.size()) : 1;
    if (end <= limit && record.kind() != field::RecordKind::kStack) whole = end;
  }
  return records.first(whole);
}

}  // namespace truepeak
