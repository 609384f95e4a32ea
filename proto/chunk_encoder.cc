#include "proto/chunk_encoder.h"

#include <bit>
#include <cstring>
#include <protozero/varint.hpp>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

namespace kind = field::RecordKind;

// The body of a packed repeated field.
class Column {
 public:
  explicit Column(char* start) : start_(start), end_(start) {}

  void AddUsuallyOneByte(uint64_t value) {
    if (value < 0x80) [[likely]] {
      *end_++ = static_cast<char>(value);
    } else {
      Add(value);
    }
  }

  // Lengths are as good as random, so a loop over the bytes would be mispredicted all the time.
  // These two have no branch on the length, and may write past the value.
  void AddUsuallyTwoBytes(uint64_t value) {
    if (value >> 14 != 0) [[unlikely]] {
      return Add(value);
    }
    const uint64_t has_second = value > 0x7f ? 1 : 0;
    Store(value + (value & 0x3f80) + (has_second << 7), 1 + has_second);
  }

  void AddUsuallyFourBytes(uint64_t value) {
    if (value >> 28 != 0) [[unlikely]] {
      return Add(value);
    }
    uint64_t bytes = value + (value & ~0x3fffULL) * 3;
    bytes += bytes & 0x3f803f80;
    // The top bit of each byte that has a nonzero one above it.
    const uint64_t continued = ((bytes >> 8 | bytes >> 16 | bytes >> 24) + 0x7f7f7f) & 0x808080;
    Store(bytes | continued, 1 + (continued * 0x010101 >> 23 & 3));
  }

  std::string_view view() const { return {start_, end_}; }

 private:
  void Add(uint64_t value) { end_ += protozero::add_varint_to_buffer(end_, value); }

  void Store(uint32_t bytes, size_t length) {
    std::memcpy(end_, &bytes, sizeof bytes);
    end_ += length;
  }

  char* start_;
  char* end_;
};

// Writes the Event messages. Returns how many low bits are zero in every heap address.
int AddEventsAndFindShift(std::span<const Record> records, MessageWriter& chunk) {
  uint64_t address_bits = uint64_t{1} << 12;
  for (size_t i = 0; i < records.size();) {
    const Record& record = records[i];
    if (record.kind() != kind::kEvent) [[likely]] {
      address_bits |= record.address;
      ++i;
      continue;
    }
    char buffer[kMaxEventBytes + 16];
    MessageWriter event(buffer);
    event.Bytes(record.address, {reinterpret_cast<const char*>(&record + 1), record.size()});
    chunk.Bytes(field::Chunk::kEvents, event.view());
    i += RecordsForEvent(record.size());
  }
  return std::countr_zero(address_bits);
}

}  // namespace

std::string_view ChunkEncoder::Encode(std::span<const Record> records) {
  MessageWriter chunk(message_);
  const int shift = AddEventsAndFindShift(records, chunk);

  Column ticks(ticks_);
  Column addresses(addresses_);
  Column sizes(sizes_);
  Column stacks(stacks_);
  size_t count = 0;
  uint64_t previous_ticks = 0;
  uint64_t previous_address = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    const Record record{records[i].ticks, records[i].address, records[i].size_and_kind};
    kinds_[count++] = static_cast<char>(record.kind());
    ticks.AddUsuallyOneByte(record.ticks - previous_ticks);
    previous_ticks = record.ticks;
    if (record.kind() >= kind::kEvent) [[unlikely]] {
      if (record.kind() == kind::kEvent) {
        i += RecordsForEvent(record.size()) - 1;
        continue;
      }
      if (record.kind() == kind::kStack) {
        stacks.AddUsuallyFourBytes(record.size());
        continue;
      }
      sizes.AddUsuallyFourBytes(record.size());
    }
    const uint64_t address = record.address >> shift;
    addresses.AddUsuallyFourBytes(
        protozero::encode_zigzag64(static_cast<int64_t>(address - previous_address)));
    previous_address = address;
    if (record.kind() == kind::kAllocate || record.kind() == kind::kReallocateTo) {
      sizes.AddUsuallyTwoBytes(record.size());
    }
  }

  elapsed_ticks_ = records.empty() ? 0 : previous_ticks - records.front().ticks;
  return chunk.Bytes(field::Chunk::kKinds, {kinds_, count})
      .Bytes(field::Chunk::kTickDeltas, ticks.view())
      .Bytes(field::Chunk::kAddressDeltas, addresses.view())
      .Uint(field::Chunk::kAddressShift, shift)
      .Bytes(field::Chunk::kSizes, sizes.view())
      .Bytes(field::Chunk::kStacks, stacks.view())
      .view();
}

}  // namespace truepeak
