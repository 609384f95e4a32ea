// The recorder's own accounting: live figures, the queue before them, and summary traces.

#include "interpose/accounting/live_ledger.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "interpose/accounting/queue.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/settings.h"

namespace truepeak {
namespace {

ScratchStack scratch;
Stream streams[2];
// The summary's records in the trace, and in the tail of the buffers file.
std::vector<Record> final_records, tail_records;

}  // namespace

// Stand-ins for the rest of the recorder.

const Settings& GetSettings() {
  static const Settings settings;
  return settings;
}

bool RunOnScratchStack(void (*work)(ScratchStack&, void*), void* argument) {
  work(scratch, argument);
  return true;
}

void SummaryTail::Rewrite(uint64_t, std::span<const Record> records) {
  tail_records.assign(records.begin(), records.end());
}

void SummaryTail::Append(std::span<const Record> records) {
  tail_records.insert(tail_records.end(), records.begin(), records.end());
}

namespace recorder {

bool EnsureStarted() { return true; }
std::span<const Stream> Streams() { return streams; }
void Fail(std::string_view action, int) { FAIL() << action; }

void WriteSummary(uint64_t, std::span<const Record> records, ScratchStack&) {
  final_records.insert(final_records.end(), records.begin(), records.end());
}

SummaryTail& Tail() {
  static constinit BuffersFile file;
  static constinit StreamPool pool;
  static constinit SummaryTail tail(file, pool);
  return tail;
}

}  // namespace recorder

namespace accounting {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kMiB = 1 << 20;
constexpr Series kCudaUsed = DeviceSeries(0, kUsed);
constexpr Series kCudaReserved = DeviceSeries(0, kReserved);

// Addresses and sizes are in MiB throughout.
struct Message {
  uint32_t kind;
  std::string bytes;
};

Message Of(const EventMessage& event) { return {event.field(), std::string(event.view())}; }

Message Range(uint32_t kind, int64_t address, int64_t size) {
  return Of(EventMessage(kind)
                .Uint(field::Map::kAddress, address * kMiB)
                .Uint(field::Map::kSizeBytes, size * kMiB));
}

Message Map(int64_t address, int64_t size) {
  Message map = Range(field::Event::kMap, address, size);
  map.bytes += EventMessage(map.kind)
                   .Uint(field::Map::kProtection, 3)
                   .Uint(field::Map::kBacking, field::Backing::kPrivateAnonymous)
                   .view();
  return map;
}

Message Unmap(int64_t address, int64_t size) { return Range(field::Event::kUnmap, address, size); }

Message CudaAllocate(int64_t address, int64_t size) {
  return Of(EventMessage(field::Event::kCudaAllocate)
                .Uint(field::CudaAllocate::kAddress, address * kMiB)
                .Uint(field::CudaAllocate::kSizeBytes, size * kMiB));
}

Message CudaFree(int64_t address) {
  return Of(EventMessage(field::Event::kCudaFree).Uint(field::CudaFree::kAddress, address * kMiB));
}

Message Tensor(int64_t address, int64_t size) {
  return Of(EventMessage(field::Event::kPoolAllocate)
                .Uint(field::PoolAllocate::kPool, 1)
                .Uint(field::PoolAllocate::kAddress, address * kMiB)
                .Uint(field::PoolAllocate::kSizeBytes, size * kMiB)
                .Uint(field::PoolAllocate::kPlace, field::PoolPlace::kOnDevice));
}

Message BeginStep() {
  EventMessage begin(field::Event::kStepBegin);
  begin.Uint(field::StepBegin::kSource, field::StepSource::kExplicit)
      .Text(field::StepBegin::kPhase, "train");
  return Of(begin);
}

Message EndStep() {
  return Of(EventMessage(field::Event::kStepEnd)
                .Uint(field::StepEnd::kSource, field::StepSource::kExplicit));
}

Message Measurement(uint32_t kind, int id) {
  return Of(EventMessage(kind).Uint(kMeasurementIdField, id));
}

Message SwapLargeBlocks(int64_t ended, int64_t begun) {
  return Of(EventMessage(kLargeBlocks)
                .Uint(kEndedBytesField, ended * kMiB)
                .Uint(kBegunBytesField, begun * kMiB));
}

// "START PEAK END ACCURACY", or "absent".
std::string Told(const LiveLedger& ledger, IntervalId id, Series wanted) {
  for (const auto& [series, figures, accuracy] :
       ledger.FiguresOf(id).value_or(std::vector<SeriesFigures>())) {
    if (series != wanted) continue;
    std::string text;
    for (const int64_t bytes : {figures.start, figures.peak, figures.end}) {
      EXPECT_EQ(bytes % kMiB, 0);
      text += std::to_string(bytes / kMiB) + " ";
    }
    return text += AccuracyName(accuracy);
  }
  return "absent";
}

class Recording : public testing::Test {
 protected:
  Recording() {
    recorder::state.phase = recorder::Phase::kRecording;
    recorder::state.summary_from = UINT64_MAX;
    heap::Reset();
    heap::SetStreamCount(std::size(streams));
    for (size_t i = 0; i < std::size(streams); ++i) streams[i].slot = &slots_[i];
  }

 private:
  std::unique_ptr<Slot[]> slots_ = std::make_unique<Slot[]>(std::size(streams));
};

class LiveFigures : public Recording {
 protected:
  // Each event comes 1,000 ns after the one before.
  void Apply(std::initializer_list<Message> messages, heap::PeakAndEnd small_blocks = {}) {
    for (const Message& message : messages) {
      PostedEvent event{};
      event.ticks = event.time_ns = now_ += 1000;
      event.kind = message.kind;
      event.heap = {small_blocks.peak_bytes * kMiB, small_blocks.end_bytes * kMiB};
      event.message = message.bytes;
      ledger_.Apply(event);
    }
  }

  // Makes twice as many changes of host.mapped, which ends as it was.
  void Churn(int count) {
    for (int i = 0; i < count; ++i) Apply({Map(1000, 1), Unmap(1000, 1)});
  }

  std::string LastStep(Series series) const {
    return ledger_.last_step() ? Told(ledger_, ledger_.last_step()->interval, series) : "no step";
  }

  uint64_t now_ = 0;
  LiveLedger ledger_{/*forked=*/false};
};

TEST_F(LiveFigures, AreOfTheLastStepThatHasEnded) {
  Apply({Map(100, 4), BeginStep(), Map(200, 8), Unmap(200, 8), Map(300, 1)});
  EXPECT_EQ(LastStep(kHostMapped), "no step");

  Apply({EndStep(), Map(400, 50), BeginStep(), Unmap(400, 50)});
  EXPECT_EQ(LastStep(kHostMapped), "4 12 5 exact");
  EXPECT_EQ(LastStep(kCudaUsed), "absent");
  EXPECT_EQ(ledger_.last_step()->duration_ns, 4000U);

  Apply({EndStep()});
  EXPECT_EQ(LastStep(kHostMapped), "55 55 5 exact");
  EXPECT_EQ(ledger_.last_step()->facts.index, 1U);
}

TEST_F(LiveFigures, KeepAPeakThatThousandsOfChangesFollow) {
  Apply({BeginStep(), Map(100, 9), Unmap(100, 7)});
  Churn(2500);
  Apply({EndStep()});
  EXPECT_EQ(LastStep(kHostMapped), "0 9 2 exact");
}

TEST_F(LiveFigures, OfMeasurementsOverlap) {
  Apply({Map(100, 1), Measurement(kBeginMeasurement, 0), Map(200, 8), Unmap(200, 8),
         Measurement(kBeginMeasurement, 1), Map(300, 2)});
  EXPECT_EQ(Told(ledger_, 0, kHostMapped), "1 9 3 exact");

  Apply({Measurement(kEndMeasurement, 0), Unmap(100, 1)});
  EXPECT_EQ(Told(ledger_, 0, kHostMapped), "absent");
  EXPECT_EQ(Told(ledger_, 1, kHostMapped), "1 3 2 exact");
}

TEST_F(LiveFigures, AddLargeHeapBlocksToTheSmallOnesAndCountAReallocOnce) {
  Apply({BeginStep()}, {.peak_bytes = 7, .end_bytes = 2});
  Apply({SwapLargeBlocks(0, 10), SwapLargeBlocks(10, 30)}, {.peak_bytes = 2, .end_bytes = 2});
  Apply({SwapLargeBlocks(30, 0)}, {.peak_bytes = 5, .end_bytes = 3});
  Apply({EndStep()}, {.peak_bytes = 3, .end_bytes = 1});
  EXPECT_EQ(LastStep(kHostHeap), "2 35 1 approximate");
}

TEST_F(LiveFigures, NeverCountASlabAsUsed) {
  Apply({BeginStep(), CudaAllocate(100, 8), Tensor(100, 1), EndStep()});
  EXPECT_EQ(LastStep(kCudaUsed), "0 1 1 exact");
  EXPECT_EQ(LastStep(kCudaReserved), "0 8 8 exact");
}

TEST_F(LiveFigures, OfAStepAreRevisedWhenItsBlockLaterTurnsOutToBeASlab) {
  Apply({BeginStep(), CudaAllocate(100, 8), CudaAllocate(200, 2), EndStep()});
  EXPECT_EQ(LastStep(kCudaUsed), "0 10 10 exact");

  Churn(400);
  Apply({Tensor(100, 1)});
  EXPECT_EQ(LastStep(kCudaUsed), "0 2 2 exact");
}

TEST_F(LiveFigures, AreApproximateOnlyInTheStepThatFindsASlabTooLate) {
  Apply({BeginStep(), CudaAllocate(100, 8)});
  Churn(1100);
  Apply({Tensor(100, 1), EndStep()});
  EXPECT_EQ(LastStep(kCudaUsed), "0 8 1 approximate");
  EXPECT_EQ(LastStep(kHostMapped), "0 1 0 exact");

  Apply({BeginStep(), Tensor(102, 2), EndStep()});
  EXPECT_EQ(LastStep(kCudaUsed), "1 3 3 exact");
}

TEST_F(LiveFigures, LeaveOutAHeapThatCannotBeSeen) {
  EventMessage notice(field::Event::kNotice);
  notice.Text(field::Notice::kCode, "heap_hidden");
  Apply({Of(notice), BeginStep(), Map(100, 1), EndStep()});
  EXPECT_EQ(LastStep(kHostHeap), "absent");
  EXPECT_EQ(LastStep(kHostMapped), "0 1 1 approximate");
}

TEST_F(LiveFigures, OfMappingsAloneAreApproximateAfterARefusedMunmap) {
  Apply({BeginStep(), Map(100, 1), CudaAllocate(200, 2), {kUnmapRefused, ""}, EndStep()});
  EXPECT_EQ(LastStep(kHostMapped), "0 1 1 approximate");
  EXPECT_EQ(LastStep(kCudaUsed), "0 2 2 exact");
}

class SummaryTrace : public LiveFigures {
 protected:
  void Begin() {
    final_records.clear();
    tail_records.clear();
    recorder::state.summary_from = now_ + 1;
    ledger_.BeginSummary(field::SummaryCause::kRequested, now_ + 1);
  }

  // The levels of the whole series, other than 0.
  static std::vector<int64_t> LevelsIn(const std::vector<Record>& records, Series series) {
    std::vector<int64_t> levels;
    for (size_t i = 0; i < records.size(); ++i) {
      const Record& record = records[i];
      const SummaryRecord level = SummaryRecord::From(record.address, record.size());
      if (record.kind() == field::RecordKind::kEvent) i += RecordsForEvent(record.size()) - 1;
      if (record.kind() == field::RecordKind::kLevel && level.series == StoredNumberOf(series) &&
          level.detail == 0 && level.value != 0) {
        levels.push_back(level.value / kMiB);
      }
    }
    return levels;
  }

  std::string Closed() {
    ledger_.summary().Close(scratch);
    return {reinterpret_cast<const char*>(final_records.data()),
            final_records.size() * sizeof(Record)};
  }
};

TEST_F(SummaryTrace, HasEveryLevelInItsTailAndOnlyTheHighestAndLastOnceItIsFinal) {
  Begin();
  Apply({BeginStep(), Map(100, 5), Map(200, 4), Unmap(200, 2), Map(300, 5), Unmap(300, 5),
         Unmap(100, 3), EndStep()});
  ledger_.PublishSummary(scratch);
  EXPECT_THAT(LevelsIn(tail_records, kHostMapped), ElementsAre(5, 9, 7, 12, 7, 4));

  Closed();
  EXPECT_THAT(LevelsIn(final_records, kHostMapped), ElementsAre(12, 4));
}

TEST_F(SummaryTrace, RewritesItsTailWhenABlockTurnsOutToBeASlab) {
  Begin();
  Apply({CudaAllocate(100, 8)});
  ledger_.PublishSummary(scratch);
  EXPECT_THAT(LevelsIn(tail_records, kCudaUsed), ElementsAre(8));

  Apply({Tensor(100, 1)});
  ledger_.PublishSummary(scratch);
  EXPECT_THAT(LevelsIn(tail_records, kCudaUsed), ElementsAre(1));
  EXPECT_THAT(LevelsIn(tail_records, kCudaReserved), ElementsAre(8));
  EXPECT_THAT(Closed(), Not(HasSubstr("pool_found_late")));
}

TEST_F(SummaryTrace, WarnsOfASlabWhoseStartIsFinal) {
  Begin();
  Apply({CudaAllocate(100, 8)});
  Churn(2100);
  ledger_.PublishSummary(scratch);
  Apply({Tensor(100, 1)});
  EXPECT_THAT(Closed(), HasSubstr("pool_found_late"));
  EXPECT_THAT(LevelsIn(final_records, kCudaUsed), ElementsAre(8, 1));
}

TEST_F(SummaryTrace, StartsFromTheLevelsBeforeItAndWarnsOfASlabAmongThem) {
  Apply({Map(100, 9), Unmap(100, 6), CudaAllocate(200, 8)});
  Begin();
  Apply({Tensor(200, 1)});
  EXPECT_THAT(Closed(), HasSubstr("pool_found_late"));
  EXPECT_THAT(LevelsIn(final_records, kHostMapped), ElementsAre(3));
}

class HeapEstimate : public Recording {
 protected:
  static constexpr uintptr_t kCount = 100'000;

  // Each was requested with 1,000 bytes.
  static heap::Block BlockAt(uintptr_t index) { return {0x10000 + index * 1040, 1024}; }

  static void AllocateAll() {
    for (uintptr_t i = 0; i < kCount; ++i) {
      heap::Swap({streams, 1}, {}, heap::Begin({streams, 1}, BlockAt(i), 1000, kNoStack));
    }
  }

  static void FreeAll(uintptr_t first) {
    for (uintptr_t i = first; i < first + kCount; ++i) {
      heap::Swap({streams, 1}, heap::End(BlockAt(i)), {});
    }
  }

  static heap::PeakAndEnd Take() { return heap::TakePeakAndEnd(*streams[0].slot); }
};

// A turn goes on only while AddIfLittle accepts its blocks. This one begins at the lowest level.
TEST_F(HeapEstimate, BlocksThatAreDatedEarlyAddUpToLittle) {
  heap::SetStreamCount(1);
  Slot& slot = *streams[0].slot;
  while (heap::AddIfLittle(slot, -1)) continue;
  uint64_t early_bytes = 0;
  while (heap::AddIfLittle(slot, 1000)) early_bytes += 1000;
  EXPECT_GT(early_bytes, 0U);
  EXPECT_LE(early_bytes, 16 * 1024 + 1000U);
}

TEST_F(HeapEstimate, LeavesOutPaddingAndReturnsToZero) {
  AllocateAll();
  FreeAll(0);
  // With their padding, the blocks would be 2,400,000 more.
  const heap::PeakAndEnd estimate = Take();
  EXPECT_NEAR(estimate.peak_bytes, 100'000'000, 240'000);
  EXPECT_EQ(estimate.end_bytes, 0);
}

TEST_F(HeapEstimate, IgnoresTheFreesOfBlocksThatItNeverCounted) {
  AllocateAll();
  FreeAll(kCount);
  EXPECT_NEAR(Take().end_bytes, 100'000'000, 2'000'000);
}

// The queue has one ledger for the whole program, so each test leaves its series at 0.
class Queue : public Recording {
 protected:
  static void PostFrom(int stream, const Message& message, uint64_t ticks = Ticks()) {
    Post(message.kind, message.bytes, ticks, kNoStack, streams[stream]);
  }

  static std::string Ask(IntervalId id, Series series) {
    std::string told;
    Query([&](const LiveLedger& ledger) { told = Told(ledger, id, series); });
    return told;
  }
};

TEST_F(Queue, HoldsAnAllocationBackUntilTheFreeOfItsAddressIsPosted) {
  PostFrom(0, CudaAllocate(100, 8));
  PostFrom(0, Measurement(kBeginMeasurement, 1));
  const uint64_t free_began = streams[0].unposted_since = Ticks();
  PostFrom(1, CudaAllocate(100, 2));
  // More than the cells hold, so that the second thread empties them meanwhile.
  for (int i = 0; i < 2100; ++i) PostFrom(1, Measurement(kReadMeasurement, 1));
  PostFrom(0, CudaFree(100), free_began);
  streams[0].unposted_since = 0;

  EXPECT_EQ(Ask(1, kCudaUsed), "8 8 2 exact");
  PostFrom(0, CudaFree(100));
}

TEST_F(Queue, GivesUpOnAReleaseThatTooManyEventsWaitForAndMarksOnlyItsKindOfMemory) {
  PostFrom(0, Measurement(kBeginMeasurement, 2));
  PostFrom(0, CudaAllocate(100, 1));
  PostFrom(0, CudaFree(100));
  const uint64_t remap_began = streams[0].unposted_since = Ticks();
  for (int i = 0; i < 5000; ++i) {
    PostFrom(1, Map(200, 3));
    PostFrom(1, Unmap(200, 3));
  }
  PostFrom(0, Range(field::Event::kRemapFrom, 900, 1), remap_began);
  streams[0].unposted_since = 0;

  EXPECT_EQ(Ask(2, kHostMapped), "0 3 0 approximate");
  EXPECT_EQ(Ask(2, kCudaUsed), "0 1 0 exact");
}

}  // namespace
}  // namespace accounting
}  // namespace truepeak
