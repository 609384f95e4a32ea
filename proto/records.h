#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "proto/fields.h"

// The form in which events wait in a buffer, until they are encoded as a chunk.
namespace truepeak {

inline constexpr size_t kMaxEventBytes = 360;
inline constexpr size_t kWordsInARecord = 3;

constexpr size_t RecordsForEvent(size_t message_bytes) {
  constexpr size_t kRecordBytes = kWordsInARecord * sizeof(uint64_t);
  return 1 + (message_bytes + kRecordBytes - 1) / kRecordBytes;
}

// An allocation or a free; or a stack, whose id is `size`; or the head of an Event, where `address`
// is its field number and `size` the length of its message, which fills the next records.
struct Record {
  uint64_t ticks;
  uint64_t address;
  uint64_t size_and_kind;

  uint64_t size() const { return size_and_kind >> 8; }
  uint8_t kind() const { return size_and_kind & 0xff; }
  // In records, with those that an Event's message fills.
  size_t length() const {
    return kind() == field::RecordKind::kEvent ? RecordsForEvent(size()) : 1;
  }
};
static_assert(sizeof(Record) == kWordsInARecord * sizeof(uint64_t));

// An allocation or a free of a small heap block, with the ticks of the record before it. Most
// records are such, and take one word. Its highest bit is set, which no clock's ticks have.
struct ShortRecord {
  static constexpr int kAddressBits = 48;
  static constexpr int kSizeBits = 14;

  uint64_t word;

  static bool Is(uint64_t word) { return word >> 63 != 0; }
  static bool CanHold(uint64_t address, uint64_t size_bytes) {
    return (address >> kAddressBits | size_bytes >> kSizeBits) == 0;
  }
  static ShortRecord Allocate(uint64_t address, uint64_t size_bytes) {
    return {uint64_t{2} << 62 | size_bytes << kAddressBits | address};
  }
  static ShortRecord Free(uint64_t address) { return {uint64_t{3} << 62 | address}; }

  bool is_free() const { return word >> 62 == 3; }
  uint64_t size() const { return word << 2 >> (kAddressBits + 2); }
  uint64_t address() const { return word & ((uint64_t{1} << kAddressBits) - 1); }
};

// Consecutive records of both lengths. The first is not short, and the last event is whole.
struct RecordList {
  RecordList(const uint64_t* first_word, size_t record_count)
      : words(first_word), count(record_count) {}
  // These may have any ticks.
  explicit RecordList(std::span<const Record> records)
      : words(reinterpret_cast<const uint64_t*>(records.data())),
        count(records.size()),
        may_have_short_ones(false) {}

  // Calls `on_short(ShortRecord)` or `on_long(const Record&)` for each, but not for the records
  // that an Event's message fills.
  [[gnu::always_inline]] void ForEach(auto on_short, auto on_long) const {
    const uint64_t* word = words;
    for (size_t left = count; left != 0;) {
      if (ShortRecord::Is(*word) && may_have_short_ones) [[likely]] {
        on_short(ShortRecord{*word++});
        --left;
        continue;
      }
      const Record& record = *reinterpret_cast<const Record*>(word);
      const size_t length = std::min(record.length(), left);
      on_long(record);
      word += length * kWordsInARecord;
      left -= length;
    }
  }

  const uint64_t* words;
  size_t count;
  bool may_have_short_ones = true;
};

// Whether `words` begin with a RecordList of `count` records, of kinds up to `last_kind`.
bool IsRecordList(std::span<const uint64_t> words, size_t count, uint32_t last_kind);

// The longest prefix of at most `limit` records that splits neither an Event, nor a STACK record
// from the record that it belongs to.
std::span<const Record> WholeRecords(std::span<const Record> records, size_t limit);

}  // namespace truepeak
