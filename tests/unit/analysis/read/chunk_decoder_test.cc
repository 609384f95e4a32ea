// What goes into a slot comes out of the decoder, and a forged chunk is refused.

#include "analysis/read/chunk_decoder.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <tuple>
#include <vector>

#include "google/protobuf/text_format.h"
#include "proto/chunk_encoder.h"

namespace truepeak {
namespace {

// The kind, the ticks, the address and the size.
using Entry = std::tuple<int, uint64_t, uint64_t, uint64_t>;

std::optional<std::vector<Entry>> Decoded(std::string_view message) {
  ChunkDecoder decoder(0);
  if (!decoder.Load(TraceFile(), {0, 1, 0, std::string(message)})) return std::nullopt;
  std::vector<Entry> entries;
  while (!decoder.AtChunkEnd()) {
    decoder.Decode();
    const Event& event = decoder.event;
    entries.emplace_back(event.kind, event.ticks, event.address, event.size_bytes);
  }
  return entries;
}

class RoundTrip : public testing::Test {
 protected:
  // A record is short wherever it can be.
  void Add(trace::RecordKind kind, uint64_t address, uint64_t size_bytes = 0) {
    const bool is_short = !added_.empty() && std::get<1>(added_.back()) == ticks_ &&
                          kind <= trace::FREE && address < 1ULL << 48 && size_bytes < 1 << 14;
    if (!is_short) {
      slot_->Append(kind, ticks_, address, size_bytes);
    } else {
      slot_->Append(kind == trace::FREE ? ShortRecord::Free(address)
                                        : ShortRecord::Allocate(address, size_bytes));
    }
    added_.emplace_back(kind, ticks_, address, size_bytes);
  }

  bool HasRoom() const { return slot_->HasRoom(2 * kWordsInARecord); }

  // Returns whether the encoder hurried.
  bool CheckAndClear() {
    EXPECT_TRUE(IsRecordList(slot_->words, slot_->records().count, trace::KEEP));
    const EncodedChunk chunk = encoder_->Encode(slot_->records());
    EXPECT_TRUE(Decoded(chunk.message) == added_);
    slot_->Clear();
    added_.clear();
    return chunk.is_hurried;
  }

  std::mt19937_64 random_{1};
  uint64_t ticks_ = 1000;

 private:
  std::vector<Entry> added_;
  std::unique_ptr<Slot> slot_ = std::make_unique<Slot>();
  std::unique_ptr<ChunkEncoder> encoder_ = std::make_unique<ChunkEncoder>();
};

TEST_F(RoundTrip, KeepsTheBlocksOfARealAllocator) {
  std::vector<void*> blocks(300);
  for (const bool is_hurried : {true, false, false}) {
    while (HasRoom()) {
      if (random_() % 50 == 0) ticks_ += is_hurried ? 1 : 100'000;
      void*& block = blocks[random_() % (random_() % 2 == 0 ? 5 : blocks.size())];
      const size_t size_bytes = 1 + random_() % (random_() % 20 == 0 ? 50'000 : 200);
      const bool moves = random_() % 10 == 0;
      Add(moves ? trace::REALLOCATE_FROM : trace::FREE, reinterpret_cast<uintptr_t>(block));
      if (!moves) std::free(std::exchange(block, nullptr));
      block = std::realloc(block, size_bytes);
      Add(moves ? trace::REALLOCATE_TO : trace::ALLOCATE, reinterpret_cast<uintptr_t>(block),
          size_bytes);
    }
    EXPECT_EQ(CheckAndClear(), is_hurried);
  }
  for (void* block : blocks) std::free(block);
}

TEST_F(RoundTrip, KeepsBlocksThatAreFreedTwiceOrNever) {
  constexpr trace::RecordKind kKinds[] = {trace::ALLOCATE, trace::FREE, trace::REALLOCATE_FROM,
                                          trace::REALLOCATE_TO, trace::LEVEL};
  while (HasRoom()) {
    ticks_ += random_() % 2 * 1000;
    const trace::RecordKind kind = kKinds[random_() % std::size(kKinds)];
    const bool frees = kind == trace::FREE || kind == trace::REALLOCATE_FROM;
    Add(kind, random_() % 20 * 8, frees ? 0 : random_() % 50);
  }
  EXPECT_FALSE(CheckAndClear());
}

TEST_F(RoundTrip, KeepsEveryBitOfAFullSlotOfNoise) {
  for (const int shorts_after_each : {0, 1, 100'000}) {
    while (HasRoom()) {
      ticks_ = random_() >> 1;
      Add(trace::ALLOCATE, random_(), random_() >> 15);
      for (int i = 0; i < shorts_after_each && HasRoom(); ++i) {
        Add(trace::ALLOCATE, random_() >> 16, random_() >> 50);
      }
    }
    CheckAndClear();
  }
}

bool Loads(const std::string& text) {
  trace::Chunk chunk;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &chunk)) << text;
  return Decoded(chunk.SerializeAsString()).has_value();
}

TEST(ChunkDecoder, RefusesAnAddressThatTheChunkLacks) {
  const std::string start = "tick_deltas: 1 tick_runs: 2 sizes: 8 address_deltas: 16 ";
  EXPECT_TRUE(Loads(start + R"(kinds: "\x01\x80")"));
  EXPECT_TRUE(Loads(start + R"(kinds: "\x01\x32" block_distances: 0)"));
  for (const char* rest :
       {R"(kinds: "\x01\x81")", R"(kinds: "\x80\x01")", R"(kinds: "\x01\x32")",
        R"(kinds: "\x01\x32" block_distances: 1)", R"(kinds: "\x01\x80" block_distances: 0)",
        R"(kinds: "\x01\x80" address_deltas: 1)", R"(kinds: "\x01\x21")", R"(kinds: "\x01\x12")",
        R"(kinds: "\x01\x41" sizes: 8)", R"(kinds: "\x01\x80" address_shift: 64)"}) {
    EXPECT_FALSE(Loads(start + rest)) << rest;
  }
}

TEST(ChunkDecoder, RefusesRunsOfTicksThatDoNotCoverItsRecords) {
  const std::string start = R"(kinds: "\x02\x02" address_deltas: [1, 1] )";
  EXPECT_TRUE(Loads(start + "tick_deltas: [1, 1]"));
  EXPECT_TRUE(Loads(start + "tick_deltas: 1 tick_runs: 2"));
  for (const char* rest :
       {"tick_deltas: 1", "tick_deltas: 1 tick_runs: 1", "tick_deltas: 1 tick_runs: 3",
        "tick_deltas: 1 tick_runs: [1, 1]", "tick_deltas: [1, 1] tick_runs: [0, 2]"}) {
    EXPECT_FALSE(Loads(start + rest)) << rest;
  }
}

TEST(Slot, GoesOnBehindItsLastRecordAfterAnAppendThatWasAbandoned) {
  const auto slot = std::make_unique<Slot>();
  slot->AppendEvent(5, field::Event::kNotice, std::string(30, 'x'));
  slot->Append(ShortRecord::Free(16));
  slot->Append(trace::FREE, 6, 32, 0);
  --slot->end_record;
  slot->DropUncommitted();
  slot->Append(ShortRecord::Free(48));
  EXPECT_EQ(slot->records().count, 3U + 2);
  EXPECT_EQ(slot->words[3 * kWordsInARecord + 1], ShortRecord::Free(48).word);
}

TEST(RecordList, BeginsWithTicksAndEndsInsideItsWords) {
  const uint64_t free = ShortRecord::Free(16).word, event = 1 << 8 | trace::EVENT;
  const auto is_list = [](const std::vector<uint64_t>& words, size_t count) {
    return IsRecordList(words, count, trace::STACK);
  };
  EXPECT_TRUE(is_list({5, 16, trace::FREE, free}, 2));
  EXPECT_TRUE(is_list({5, 1, event, 0, 0, 0}, 2));
  EXPECT_FALSE(is_list({free}, 1));
  EXPECT_FALSE(is_list({5, 16, trace::FREE, UINT64_MAX}, 2));
  EXPECT_FALSE(is_list({5, 16, trace::FREE, free}, 3));
  EXPECT_FALSE(is_list({5, 16, trace::FREE, 5, 16}, 2));
  EXPECT_FALSE(is_list({5, 1, event, 0, 0}, 2));
  EXPECT_FALSE(is_list({5, 1, event, 0, 0, 0}, 1));
}

}  // namespace
}  // namespace truepeak
