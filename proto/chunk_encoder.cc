#include "proto/chunk_encoder.h"

#include <bit>
#include <protozero/varint.hpp>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

namespace kind = field::RecordKind;

// The body of a packed repeated field.
class Column {
 public:
  explicit Column(char* start) : start_(start), end_(start) {}
  void Add(uint64_t value) { end_ += protozero::add_varint_to_buffer(end_, value); }
  std::string_view view() const { return {start_, end_}; }

 private:
  char* start_;
  char* end_;
};

size_t RecordsOf(const Record& head) {
  return head.kind() == kind::kEvent ? RecordsForEvent(head.size()) : 1;
}

}  // namespace

std::string_view ChunkEncoder::Encode(std::span<const Record> records) {
  MessageWriter chunk(message_);

  uint64_t address_bits = uint64_t{1} << 12;
  for (size_t i = 0; i < records.size(); i += RecordsOf(records[i])) {
    const Record& record = records[i];
    if (record.kind() != kind::kEvent) {
      address_bits |= record.address;
      continue;
    }
    char buffer[kMaxEventBytes + 16];
    MessageWriter event(buffer);
    event.Bytes(record.address, {reinterpret_cast<const char*>(&record + 1), record.size()});
    chunk.Bytes(field::Chunk::kEvents, event.view());
  }
  const int shift = std::countr_zero(address_bits);

  Column ticks(ticks_);
  Column addresses(addresses_);
  Column sizes(sizes_);
  size_t count = 0;
  uint64_t previous_ticks = 0;
  uint64_t previous_address = 0;
  for (size_t i = 0; i < records.size(); i += RecordsOf(records[i])) {
    const Record record = records[i];
    kinds_[count++] = static_cast<char>(record.kind());
    ticks.Add(record.ticks - previous_ticks);
    previous_ticks = record.ticks;
    if (record.kind() == kind::kEvent) continue;
    const uint64_t address = record.address >> shift;
    addresses.Add(protozero::encode_zigzag64(static_cast<int64_t>(address - previous_address)));
    previous_address = address;
    if (record.kind() == kind::kAllocate || record.kind() == kind::kReallocateTo) {
      sizes.Add(record.size());
    }
  }

  return chunk.Bytes(field::Chunk::kKinds, {kinds_, count})
      .Bytes(field::Chunk::kTickDeltas, ticks.view())
      .Bytes(field::Chunk::kAddressDeltas, addresses.view())
      .Uint(field::Chunk::kAddressShift, shift)
      .Bytes(field::Chunk::kSizes, sizes.view())
      .view();
}

}  // namespace truepeak
