// What the recorder's allocation-free writer produces, read back by libprotobuf and zstd.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <zstd.h>

#include <memory>
#include <random>

#include "proto/frame_encoder.h"
#include "proto/message_writer.h"
#include "proto/trace.pb.h"

namespace truepeak {
namespace {

using ::testing::ElementsAre;

template <typename Message>
Message Parse(std::string_view bytes) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(std::string(bytes)));
  return message;
}

TEST(MessageWriter, WritesWhatProtobufReads) {
  char buffer[128];
  MessageWriter writer(buffer);
  writer.Uint(field::Process::kPid, 300)
      .Uint(field::Process::kTraceId, UINT64_MAX)
      .Text(field::Process::kArgv, "größe")
      .Text(field::Process::kArgv, "")
      .Bytes(field::Process::kBuffersPath, "/\xff")
      .Uint(field::Process::kVisibility, field::Visibility::kStaticBinary);
  const auto process = Parse<trace::Process>(writer.view());
  EXPECT_EQ(process.pid(), 300U);
  EXPECT_EQ(process.trace_id(), UINT64_MAX);
  EXPECT_THAT(process.argv(), ElementsAre("größe", ""));
  EXPECT_EQ(process.buffers_path(), "/\xff");
  EXPECT_EQ(process.visibility(), trace::STATIC_BINARY);
}

TEST(MessageWriter, ReplacesWhatIsNotUtf8) {
  char buffer[128];
  MessageWriter writer(buffer);
  // A stray byte, an overlong form, a surrogate, a code point past the last, and a cut character.
  writer.Text(field::Process::kHost, "\xff \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe5\xad");
  EXPECT_EQ(Parse<trace::Process>(writer.view()).host(), "? ?? ??? ???? ??");
}

TEST(MessageWriter, StaysValidAndInsideABufferOfAnySize) {
  constexpr size_t kEnough = 80;
  for (size_t size = 0; size <= kEnough; ++size) {
    std::string memory(2 * kEnough, '#');
    MessageWriter writer({memory.data(), size});
    writer.Text(field::Process::kHost, "学习学习学习")
        .Bytes(field::Process::kBuffersPath, "/some/path")
        .Uint(field::Process::kTraceId, UINT64_MAX);
    const auto process = Parse<trace::Process>(writer.view());
    EXPECT_THAT(process.buffers_path(), testing::AnyOf("", "/some/path")) << size;
    EXPECT_EQ(memory.find_first_not_of('#', size), std::string::npos) << size;
    if (size == kEnough) {
      EXPECT_EQ(process.trace_id(), UINT64_MAX);
    }
  }
}

class Encoder : public testing::Test {
 protected:
  RecordList records() const { return slot_->records(); }
  trace::Chunk Chunk() { return Parse<trace::Chunk>(chunks_->Encode(records()).message); }

  // As long and as incompressible as a slot can be.
  void FillWithNoise() {
    std::mt19937_64 random(1);
    while (slot_->HasRoom(kWordsInARecord)) {
      slot_->Append(trace::ALLOCATE, random() >> 1, random(), random() >> 8);
    }
  }

  std::unique_ptr<Slot> slot_ = std::make_unique<Slot>();
  std::unique_ptr<ChunkEncoder> chunks_ = std::make_unique<ChunkEncoder>();
  std::unique_ptr<FrameEncoder> frames_ = std::make_unique<FrameEncoder>();
};

TEST_F(Encoder, PutsRecordsIntoColumns) {
  trace::StepBegin begin;
  begin.set_phase("a name that is longer than one record");
  slot_->Append(trace::ALLOCATE, 1000, 0x50, 7);
  slot_->AppendEvent(1005, field::Event::kStepBegin, begin.SerializeAsString());
  slot_->Append(trace::REALLOCATE_FROM, 1006, 0x50, 0);
  slot_->Append(trace::REALLOCATE_TO, 1010, 0x20, uint64_t{1} << 40);
  slot_->Append(trace::FREE, 1010, 0x20, 0);
  const trace::Chunk chunk = Chunk();
  EXPECT_EQ(chunk.kinds(), "\1\5\3\4\2");
  EXPECT_THAT(chunk.tick_deltas(), ElementsAre(1000, 5, 1, 4));
  EXPECT_THAT(chunk.tick_runs(), ElementsAre(1, 1, 1, 2));
  EXPECT_EQ(chunk.address_shift(), 4U);
  EXPECT_THAT(chunk.address_deltas(), ElementsAre(5, 0, -3, 0));
  EXPECT_THAT(chunk.sizes(), ElementsAre(7, uint64_t{1} << 40));
  ASSERT_EQ(chunk.events_size(), 1);
  EXPECT_EQ(chunk.events(0).step_begin().phase(), begin.phase());
}

// The example in docs/trace-format.md.
TEST_F(Encoder, SaysWhereAnAddressIsToBeFound) {
  slot_->Append(trace::ALLOCATE, 1000, 0x1000, 40);
  slot_->Append(ShortRecord::Allocate(0x1030, 100));
  slot_->Append(ShortRecord::Free(0x1000));
  slot_->Append(ShortRecord::Allocate(0x1000, 30));
  slot_->Append(ShortRecord::Free(0x2000));
  slot_->Append(trace::REALLOCATE_FROM, 9000, 0x1030, 0);
  const trace::Chunk chunk = Chunk();
  EXPECT_EQ(chunk.kinds(), "\x01\x21\x81\x11\x02\x33");
  EXPECT_THAT(chunk.address_deltas(), ElementsAre(0x100, 0x200 - 0x103));
  EXPECT_THAT(chunk.block_distances(), ElementsAre(1));
  EXPECT_THAT(chunk.sizes(), ElementsAre(40, 100, 30));
  EXPECT_THAT(chunk.tick_runs(), ElementsAre(5, 1));
}

TEST_F(Encoder, HurriesThroughALastingFloodOfRecordsButNotThroughABurst) {
  uint64_t ticks = 1000;
  const auto is_hurried_after = [&](uint64_t ticks_later) {
    slot_->Clear();
    slot_->Append(trace::FREE, ticks += ticks_later, 0x10, 0);
    while (slot_->HasRoom(1)) slot_->Append(ShortRecord::Free(0x10));
    return chunks_->Encode(records()).is_hurried;
  };
  int hurried_count = 0;
  for (int i = 0; i < 100; ++i) hurried_count += is_hurried_after(10 * Slot::kWordCount) ? 1 : 0;
  EXPECT_GT(hurried_count, 90);
  EXPECT_FALSE(is_hurried_after(1'000'000'000));
  EXPECT_FALSE(is_hurried_after(10 * Slot::kWordCount));
}

TEST_F(Encoder, LosesNoBitOfAFullSlot) {
  FillWithNoise();
  const trace::Chunk chunk = Chunk();
  ASSERT_EQ(chunk.sizes_size(), static_cast<int>(Slot::kCapacity));
  const auto* written = reinterpret_cast<const Record*>(slot_->words);
  uint64_t ticks = 0;
  uint64_t address = 0;
  for (int i = 0; i < chunk.sizes_size(); ++i) {
    ticks += chunk.tick_deltas(i);
    address += chunk.address_deltas(i);
    ASSERT_EQ(ticks, written[i].ticks);
    ASSERT_EQ(address << chunk.address_shift(), written[i].address);
    ASSERT_EQ(chunk.sizes(i), written[i].size());
  }
}

TEST_F(Encoder, KeepsTheLargestEventsWhole) {
  trace::Notice notice;
  notice.set_message(std::string(kMaxEventBytes - 3, 'x'));
  ASSERT_EQ(notice.SerializeAsString().size(), kMaxEventBytes);
  const int count = Slot::kCapacity / RecordsForEvent(kMaxEventBytes);
  for (int i = 0; i < count; ++i) {
    slot_->AppendEvent(i, field::Event::kNotice, notice.SerializeAsString());
  }
  const trace::Chunk chunk = Chunk();
  ASSERT_EQ(chunk.events_size(), count);
  EXPECT_EQ(chunk.events(count - 1).notice().message(), notice.message());
}

FrameHeader HeaderOf(std::string_view frame) {
  FrameHeader header{};
  frame.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

std::string Expand(std::string_view frame) {
  const FrameHeader header = HeaderOf(frame);
  const std::string_view payload = frame.substr(sizeof header);
  EXPECT_EQ(payload.size(), header.stored_bytes);
  std::string message(header.expanded_bytes, '\0');
  EXPECT_EQ(ZSTD_decompress(message.data(), message.size(), payload.data(), payload.size()),
            message.size());
  return message;
}

TEST_F(Encoder, FramesAFullSlotAndSaysWhichRecordsItHolds) {
  FillWithNoise();
  const std::string_view frame = frames_->ChunkFrame(3, uint64_t{1} << 33, records());
  ASSERT_EQ(frame.substr(0, 8), std::string_view("\x89TPK\2\0\4\0", 8));
  const FrameHeader header = HeaderOf(frame);
  EXPECT_EQ(header.stream, 3U);
  EXPECT_EQ(header.first_record, uint64_t{1} << 33);
  EXPECT_EQ(header.record_count, Slot::kCapacity);
  EXPECT_EQ(header.header_checksum, Checksum(frame.substr(0, 36)));
  EXPECT_EQ(header.payload_checksum, Checksum(frame.substr(40)));
  EXPECT_EQ(Expand(frame), chunks_->Encode(records()).message);
}

TEST_F(Encoder, AChunkThatDefinesPartOfAStackIsNotPlain) {
  for (const uint32_t kind : {field::Event::kText, field::Event::kCodeFile, field::Event::kCall,
                              field::Event::kCallPath}) {
    slot_ = std::make_unique<Slot>();
    slot_->AppendEvent(1, kind, "");
    slot_->AppendEvent(2, field::Event::kSample, "");
    EXPECT_EQ(HeaderOf(frames_->ChunkFrame(0, 0, records())).type, FrameType::kChunk) << kind;
  }
}

TEST_F(Encoder, KeepsWorkingWhenSmallFramesFollowALargeOne) {
  FillWithNoise();
  ASSERT_FALSE(frames_->ChunkFrame(0, 0, records()).empty());
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(Expand(frames_->ProcessFrame("small")), "small");
}

TEST_F(Encoder, TheEndHasRoomForEveryStream) {
  const std::vector<uint64_t> counts(kMaxStreams, UINT64_MAX);
  const Ending killed = Ending::FromWaitStatus(W_EXITCODE(0, SIGKILL), 77);
  const auto end = Parse<trace::End>(Expand(frames_->EndFrame(killed, counts, "disk full")));
  EXPECT_EQ(end.kind(), trace::SIGNALED);
  EXPECT_EQ(end.code(), 9U);
  EXPECT_EQ(end.time_ns(), 77U);
  EXPECT_EQ(end.loss(), "disk full");
  EXPECT_TRUE(std::ranges::equal(end.record_counts(), counts));
}

// xxHash publishes this value.
TEST(Checksum, IsXxh32) { EXPECT_EQ(Checksum(""), 0x02cc5d05U); }

}  // namespace
}  // namespace truepeak
