#include "tools/writers/export/pickle_writer.h"

#include <utility>

namespace truepeak {
namespace {

// Named as in Python's pickletools. PyTorch's viewer has its own reader, which knows all of these.
constexpr char kProto = '\x80';
constexpr char kStop = '.';
constexpr char kMark = '(';
constexpr char kBinInt1 = 'K';
constexpr char kBinInt = 'J';
constexpr char kLong1 = '\x8a';
constexpr char kBinUnicode = 'X';
constexpr char kTuple2 = '\x86';
constexpr char kEmptyList = ']';
constexpr char kAppends = 'e';
constexpr char kEmptyDict = '}';
constexpr char kSetItems = 'u';
constexpr char kMemoize = '\x94';
constexpr char kBinGet = 'h';
constexpr char kLongBinGet = 'j';

}  // namespace

PickleWriter::PickleWriter() : bytes_{kProto, 4} {}

void PickleWriter::Integer(int64_t value) {
  BeginValue();
  AddInteger(value);
}

void PickleWriter::Text(std::string_view text) {
  const auto [entry, is_new] = texts_.try_emplace(std::string(text));
  if (!is_new) return Repeat(entry->second);
  BeginValue();
  bytes_ += kBinUnicode;
  AddLittleEndian(text.size(), 4);
  bytes_ += text;
  entry->second = Remember();
}

void PickleWriter::Pair(int64_t first, int64_t second) {
  BeginValue();
  AddInteger(first);
  AddInteger(second);
  bytes_ += kTuple2;
}

void PickleWriter::BeginList() {
  BeginValue();
  bytes_ += {kEmptyList, kMark};
  open_.push_back({.is_list = true});
}

void PickleWriter::BeginDict() {
  BeginValue();
  bytes_ += {kEmptyDict, kMark};
  open_.push_back({.is_list = false});
}

void PickleWriter::End() {
  bytes_ += open_.back().is_list ? kAppends : kSetItems;
  open_.pop_back();
}

uint32_t PickleWriter::Remember() {
  bytes_ += kMemoize;
  return remembered_count_++;
}

void PickleWriter::Repeat(uint32_t remembered) {
  BeginValue();
  const bool is_short = remembered <= UINT8_MAX;
  bytes_ += is_short ? kBinGet : kLongBinGet;
  AddLittleEndian(remembered, is_short ? 1 : 4);
}

std::string PickleWriter::Finish() && {
  bytes_ += kStop;
  return std::move(bytes_);
}

// A long list is appended in batches, as Python does it: a reader in JavaScript passes each batch
// as the arguments of one call.
void PickleWriter::BeginValue() {
  constexpr size_t kBatchSize = 1000;
  if (open_.empty() || !open_.back().is_list) return;
  size_t& count = open_.back().value_count;
  if (count != 0 && count % kBatchSize == 0) bytes_ += {kAppends, kMark};
  ++count;
}

void PickleWriter::AddInteger(int64_t value) {
  size_t size_bytes = 8;
  if (std::in_range<uint8_t>(value)) {
    bytes_ += kBinInt1;
    size_bytes = 1;
  } else if (std::in_range<int32_t>(value)) {
    bytes_ += kBinInt;
    size_bytes = 4;
  } else {
    bytes_ += {kLong1, 8};
  }
  AddLittleEndian(static_cast<uint64_t>(value), size_bytes);
}

void PickleWriter::AddLittleEndian(uint64_t value, size_t size_bytes) {
  for (size_t i = 0; i < size_bytes; ++i) bytes_ += static_cast<char>(value >> (8 * i));
}

}  // namespace truepeak
