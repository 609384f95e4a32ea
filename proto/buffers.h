#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "proto/records.h"

// The buffers file holds the events that are not yet in the trace. The recorder writes it through
// a shared mapping, so it is current at every instruction and outlives a kill. The mapping also
// holds an exclusive flock, which ends exactly when the program does.
namespace truepeak {

inline constexpr std::string_view kBuffersMagic = "\x89TPKBUF\n";
inline constexpr std::string_view kBuffersSuffix = ".buffers";
inline constexpr uint32_t kMaxStreams = 16384;
// The last stream has no thread and no slot: `truepeak run` appends its Samples of RAM to it.
inline constexpr uint32_t kWatcherStream = kMaxStreams - 1;

// Lists the TailPages that hold a summary's tail: its latest records, which may still change.
struct TailPlan {
  // The number of the tail's first record. The tail replaces the trace's records from there on.
  uint64_t first_record;
  std::atomic<uint32_t> page_count;
  // For each page, the number of the stream whose slot it occupies in the file.
  uint16_t pages[510];
};

// Names a full slot: its stream, and where its records end.
class Ticket {
 public:
  Ticket() = default;
  Ticket(uint32_t stream, uint64_t end_record) : word_(end_record << kStreamBits | stream) {}

  bool is_valid() const { return word_ != 0; }
  uint32_t stream() const { return word_ & ((1 << kStreamBits) - 1); }
  bool operator==(const Ticket&) const = default;

 private:
  static constexpr int kStreamBits = 16;

  uint64_t word_ = 0;
};

// How a thread leaves a full slot to `truepeak run`, the *taker*, and goes on in another stream.
//
//   thread                                        taker
//   fills stream 0, sets made[0], takes stream 1
//                                                 appends stream 0's slot to the trace
//                                                 copies made[0] to receipts[0]
//   fills stream 1, finds that receipt, sets
//   made[0] again, and empties and takes stream 0
//
// Neither waits for the other. A slot keeps its records until the receipt is seen, so a kill of
// either side loses nothing, and readers of the file need not know of offers. Each field has one
// writer. The taker uses pread and pwrite, which may tear a ticket, but that then matches no slot.
struct Offers {
  static constexpr size_t kCount = 8;

  struct Receipt {
    // What the chunk added to the trace, which counts against the size limit.
    std::atomic<uint64_t> stored_bytes;
    std::atomic<Ticket> ticket;
  };

  std::atomic<Ticket> made[kCount];
  Receipt receipts[kCount];
  std::atomic<uint64_t> has_taker;
};

struct BuffersHeader {
  char magic[8];
  uint32_t version;
  std::atomic<uint32_t> stream_count;
  uint64_t trace_id;
  // Why this file does not account for every event, or empty. Ends with a NUL.
  char loss[256];
  // 0 without a summary. Otherwise the lowest bit picks the valid plan; the other is being rebuilt.
  std::atomic<uint64_t> tail_version;
  TailPlan tail_plans[2];
  Offers offers;

  const TailPlan& tail() const { return tail_plans[tail_version % 2]; }
  std::string_view loss_text() const { return {loss, strnlen(loss, sizeof loss)}; }
};
inline constexpr size_t kBuffersHeaderBytes = 4096;
static_assert(sizeof(TailPlan) == 1032 && sizeof(Offers) == 200 &&
              sizeof(BuffersHeader) <= kBuffersHeaderBytes);

// A stream's records that are not yet in the trace. Each counter changes by a single store, after
// the data that it covers.
struct Slot {
  // In Records. Each has room for three ShortRecords.
  static constexpr size_t kCapacity = 8191;
  static constexpr size_t kWordCount = kCapacity * kWordsInARecord;

  // The number of the first record within the stream. All earlier records are in the trace.
  std::atomic<uint64_t> first_record;
  std::atomic<uint64_t> end_record;
  // Readers ignore these two. The second is the stream's share of the heap's estimate: see
  // interpose/accounting/heap.h.
  uint32_t used_words;
  int32_t pending_heap_bytes;
  uint64_t words[kWordCount];

  RecordList records() const { return {words, end_record - first_record}; }

  // The rest is only for the thread that holds the stream.

  bool HasRoom(size_t word_count) const { return used_words + word_count <= kWordCount; }

  void Append(ShortRecord record) {
    words[used_words++] = record.word;
    Commit(1);
  }

  void Append(uint8_t kind, uint64_t ticks, uint64_t address, uint64_t size_bytes) {
    *TakeRecords(1) = {ticks, address, size_bytes << 8 | kind};
    Commit(1);
  }

  void AppendEvent(uint64_t ticks, uint32_t event_field, std::string_view message) {
    Record* head = TakeRecords(RecordsForEvent(message.size()));
    *head = {ticks, event_field, message.size() << 8 | field::RecordKind::kEvent};
    std::memcpy(head + 1, message.data(), message.size());
    Commit(RecordsForEvent(message.size()));
  }

  // Call it once the records are in the trace.
  void Clear() {
    first_record = end_record.load();
    used_words = 0;
  }

  // For when a thread may have left an Append for good, as by a longjmp from a signal handler.
  void DropUncommitted() {
    used_words = 0;
    records().ForEach([&](ShortRecord) { ++used_words; },
                      [&](const Record& record) { TakeRecords(record.length()); });
  }

 private:
  Record* TakeRecords(size_t count) {
    auto* first = reinterpret_cast<Record*>(words + used_words);
    used_words += count * kWordsInARecord;
    return first;
  }

  void Commit(size_t count) {
    end_record.store(end_record.load(std::memory_order_relaxed) + count, std::memory_order_release);
  }
};
static_assert(sizeof(Slot) == 192 * 1024);

// Part of a summary's tail. It takes a Slot's place in the file, and `zeros` makes that look empty.
struct TailPage {
  uint64_t zeros[2];
  // The number of records. It changes by a single store, after the data that it covers.
  std::atomic<uint64_t> count;
  Record records[Slot::kCapacity];
};
static_assert(sizeof(TailPage) == sizeof(Slot));

constexpr uint64_t SlotOffset(uint32_t stream) {
  return kBuffersHeaderBytes + uint64_t{stream} * sizeof(Slot);
}

// Whether the file starts with a header of this version.
bool ReadBuffersHeader(int fd, BuffersHeader* header);

// Copies a stream's slot, also while it is being written. False if the file is cut or damaged.
bool ReadSlot(int fd, uint32_t stream, Slot* slot);

// Copies a TailPage to a slot that begins at `first_record`. False if the file is cut or damaged.
bool ReadTailPage(int fd, uint32_t stream, uint64_t first_record, Slot* slot);

}  // namespace truepeak
