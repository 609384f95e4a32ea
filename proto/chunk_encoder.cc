#include "proto/chunk_encoder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <protozero/varint.hpp>
#include <utility>

#include "proto/message_writer.h"

namespace truepeak {
namespace {

namespace kind = field::RecordKind;

// The body of a packed repeated field.
class Column {
 public:
  explicit Column(char* start) : start_(start), end_(start) {}

  // A varint's length is as good as random, so a loop over its bytes would be mispredicted. This
  // and AddUsuallyFourBytes have no branch on the length, and may write past the value.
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
    static constexpr uint32_t kContinued[] = {0, 0x80, 0x8080, 0x808080};
    const size_t more = size_t{value > 0x7f} + size_t{value > 0x3fff} + size_t{value > 0x1fffff};
    Store(bytes | kContinued[more], 1 + more);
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

bool IsDefinition(uint64_t event_field) {
  return event_field == field::Event::kText || event_field == field::Event::kCodeFile ||
         event_field == field::Event::kCall || event_field == field::Event::kCallPath;
}

// What must be known of a chunk before its columns are made.
struct Survey {
  // How many low bits are zero in every address.
  int address_shift;
  uint64_t last_ticks;
  bool has_definitions;
};

Survey AddEventsAndSurvey(RecordList records, MessageWriter& chunk) {
  uint64_t address_bits = uint64_t{1} << 12;
  uint64_t last_ticks = 0;
  bool has_definitions = false;
  const auto look_at_long = [&](const Record& record) {
    last_ticks = record.ticks;
    if (record.kind() != kind::kEvent) {
      address_bits |= record.address;
      return;
    }
    has_definitions |= IsDefinition(record.address);
    char buffer[kMaxEventBytes + 16];
    MessageWriter event(buffer);
    event.Bytes(record.address, {reinterpret_cast<const char*>(&record + 1), record.size()});
    chunk.Bytes(field::Chunk::kEvents, event.view());
  };
  records.ForEach([&](ShortRecord record) { address_bits |= record.word; }, look_at_long);
  return {std::countr_zero(address_bits), last_ticks, has_definitions};
}

}  // namespace

struct ChunkEncoder::Columns {
  std::string_view kinds, tick_deltas, tick_runs, distances, addresses, sizes, stacks;
};

template <bool kGuessesAddresses>
[[gnu::flatten]] ChunkEncoder::Columns ChunkEncoder::MakeColumns(RecordList records,
                                                                 int address_shift) {
  namespace source = address_source;
  Column tick_deltas(tick_deltas_);
  Column tick_runs(tick_runs_);
  Column distances(distances_);
  Column addresses(addresses_);
  Column sizes(sizes_);
  Column stacks(stacks_);
  char* kinds_end = kinds_;
  const char* run_start = kinds_;
  uint64_t previous_ticks = 0;
  uint64_t previous_address = 0;
  history_.Clear();

  const auto add_delta = [&](uint64_t address) {
    const uint64_t delta = (address >> address_shift) - (previous_address >> address_shift);
    addresses.AddUsuallyFourBytes(protozero::encode_zigzag64(static_cast<int64_t>(delta)));
    previous_address = address;
    return source::kDelta;
  };
  const auto latest_block_at = [&](uint64_t address) -> BlockHistory::Number& {
    return blocks_[address * 0x9e3779b97f4a7c15 >> (64 - kHashBits)];
  };
  // These two return the record's byte in `kinds`.
  const auto add_allocation = [&](uint8_t kind, uint64_t address, uint64_t size_bytes) -> uint8_t {
    sizes.AddUsuallyTwoBytes(size_bytes);
    if (!kGuessesAddresses) return kind | add_delta(address);
    latest_block_at(address) = history_.count() + 1;
    if (address == history_.LatestFreed(size_bytes)) {
      history_.Reuse(size_bytes);
      return kind | source::kLatestFreed;
    }
    const bool is_next = address == history_.next_address();
    history_.Add(address, size_bytes);
    if (!is_next) return kind | add_delta(address);
    previous_address = address;
    return kind | source::kNext;
  };
  const auto add_free = [&](uint8_t kind, uint64_t address) -> uint8_t {
    if (!kGuessesAddresses) return kind | add_delta(address);
    const size_t block = latest_block_at(address);
    if (block - 1 >= history_.count() || history_.AddressOf(block) != address) {
      return kind | add_delta(address);
    }
    history_.Free(block);
    const size_t distance = history_.count() - block;
    if (kind == kind::kFree && distance < 0x80) return source::kFreeOfRecentBlock + distance;
    distances.AddUsuallyTwoBytes(distance);
    return kind | source::kEarlierBlock;
  };

  const auto add_short = [&](ShortRecord record) {
    const uint8_t byte = record.is_free()
                             ? add_free(kind::kFree, record.address())
                             : add_allocation(kind::kAllocate, record.address(), record.size());
    *kinds_end++ = static_cast<char>(byte);
  };
  const auto add_long = [&](const Record& record) {
    if (record.ticks != previous_ticks || kinds_end == kinds_) {
      if (kinds_end != kinds_) tick_runs.AddUsuallyTwoBytes(kinds_end - run_start);
      run_start = kinds_end;
      tick_deltas.AddUsuallyFourBytes(record.ticks - std::exchange(previous_ticks, record.ticks));
    }
    uint8_t byte = record.kind();
    if (byte == kind::kAllocate || byte == kind::kReallocateTo) {
      byte = add_allocation(byte, record.address, record.size());
    } else if (byte == kind::kFree || byte == kind::kReallocateFrom) {
      byte = add_free(byte, record.address);
    } else if (byte == kind::kStack) {
      stacks.AddUsuallyFourBytes(record.size());
    } else if (byte != kind::kEvent) {
      sizes.AddUsuallyFourBytes(record.size());
      add_delta(record.address);
    }
    *kinds_end++ = static_cast<char>(byte);
  };
  records.ForEach(add_short, add_long);
  if (kinds_end != kinds_) tick_runs.AddUsuallyTwoBytes(kinds_end - run_start);
  return {{kinds_, kinds_end}, tick_deltas.view(), tick_runs.view(), distances.view(),
          addresses.view(),    sizes.view(),       stacks.view()};
}

// Compressing a record well takes some 5 ticks, which is too long if records keep arriving nearly
// as fast. A burst in a job that is otherwise calm can be afforded, up to a 50th of the job's time.
bool ChunkEncoder::IsHurried(uint64_t first_ticks, uint64_t last_ticks, size_t record_count) {
  constexpr uint64_t kCalmTicksPerRecord = 32;
  constexpr uint64_t kPriceTicksPerRecord = 5 * 50;
  constexpr uint64_t kMostSavedTicks = uint64_t{1} << 29;
  if (paid_until_ticks_ == 0) paid_until_ticks_ = first_ticks;
  if (last_ticks - first_ticks >= kCalmTicksPerRecord * record_count) return false;
  const uint64_t paid_until =
      std::max(paid_until_ticks_, last_ticks - std::min(last_ticks, kMostSavedTicks)) +
      kPriceTicksPerRecord * record_count;
  if (paid_until > last_ticks) return true;
  paid_until_ticks_ = paid_until;
  return false;
}

EncodedChunk ChunkEncoder::Encode(RecordList records) {
  MessageWriter chunk(message_);
  const Survey survey = AddEventsAndSurvey(records, chunk);
  const bool is_hurried =
      records.count != 0 && IsHurried(records.words[0], survey.last_ticks, records.count);
  const Columns columns = is_hurried ? MakeColumns<false>(records, survey.address_shift)
                                     : MakeColumns<true>(records, survey.address_shift);
  chunk.Uint(field::Chunk::kAddressShift, survey.address_shift)
      .Bytes(field::Chunk::kStacks, columns.stacks);
  const auto add = [&](uint32_t number, std::string_view column) {
    return chunk.Bytes(number, column).view().size();
  };
  const std::array part_ends = {add(field::Chunk::kBlockDistances, columns.distances),
                                add(field::Chunk::kSizes, columns.sizes),
                                add(field::Chunk::kKinds, columns.kinds),
                                add(field::Chunk::kTickRuns, columns.tick_runs),
                                add(field::Chunk::kTickDeltas, columns.tick_deltas),
                                add(field::Chunk::kAddressDeltas, columns.addresses)};
  return {chunk.view(), part_ends, survey.has_definitions, is_hurried};
}

}  // namespace truepeak
