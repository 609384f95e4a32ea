#include "interpose/runtime/turns.h"

#include <gtest/gtest.h>

#include <utility>

namespace truepeak {
namespace {

class TakingTurns : public testing::Test {
 protected:
  TakingTurns() { turns_.Resume(now_); }

  // Records a small block `ticks_later`, as a hook does, and returns its stamp.
  uint64_t Record(Turn& thread, uint64_t ticks_later, Turns::Precision precision = Turns::kExact) {
    now_ += ticks_later;
    if (turns_.MayReuse(thread)) {
      --thread.blocks_left;
    } else {
      thread.recorded_ticks = turns_.Take(thread, precision, [this](bool) {
        ++clock_readings_;
        return now_;
      });
    }
    return thread.ticks;
  }

  // Ends with a thread that has just taken a turn, and may go on in it.
  void AllocateQuickly(Turn& thread) {
    while (!turns_.MayReuse(thread)) Record(thread, 10);
  }

  Turns turns_{};
  Turn a_, b_;
  uint64_t now_ = 1'000'000;
  int clock_readings_ = 0;
};

TEST_F(TakingTurns, ABusyThreadSeldomReadsTheClock) {
  for (int i = 0; i < 10'000; ++i) Record(a_, 10);
  EXPECT_LT(clock_readings_, 200);
}

TEST_F(TakingTurns, ASlowThreadDatesEachBlockExactly) {
  for (int i = 0; i < 100; ++i) {
    for (const uint64_t ticks_later : {1'000'000, 10, 10}) {
      const uint64_t stamp = Record(a_, ticks_later);
      ASSERT_EQ(stamp, now_);
    }
  }
}

TEST_F(TakingTurns, FewBlocksAfterAPauseAreDatedBeforeIt) {
  AllocateQuickly(a_);
  const uint64_t before_the_pause = a_.ticks;
  now_ += 1'000'000'000;
  int early_count = 0;
  while (Record(a_, 10) == before_the_pause) ++early_count;
  EXPECT_EQ(early_count, 128);
}

// Such a block would get the ticks of the stream's last record, which another thread has overtaken.
TEST_F(TakingTurns, NoBlockJoinsATurnThatHasNoRecord) {
  AllocateQuickly(a_);
  Record(b_, 1000);
  turns_.Take(a_, Turns::kExact, [this](bool) { return ++now_; });
  EXPECT_FALSE(turns_.MayReuse(a_));
}

TEST_F(TakingTurns, RoughStampsStayInOrderAndCloseToTheClock) {
  uint64_t previous = 0;
  for (uint64_t i = 0; i < 1000; ++i) {
    Turn& thread = i % 7 < 5 ? a_ : b_;
    Turns::SlowDown(thread);
    const uint64_t stamp = Record(thread, 1 + i * i % 3000, Turns::kRough);
    ASSERT_GT(stamp, previous);
    previous = stamp;
    ASSERT_LE(stamp, now_);
    ASSERT_GT(stamp + 1024, now_);
  }
}

TEST_F(TakingTurns, AnEventSortsAfterTheOtherThreadsEvenIfTheClockStandsStill) {
  AllocateQuickly(a_);
  const uint64_t first = Record(a_, 0), second = Record(b_, 0), third = Record(a_, 0);
  EXPECT_LT(first, second);
  EXPECT_LT(second, third);
}

TEST_F(TakingTurns, ATurnThatBeginsWhileAnotherThreadReadsTheClockEndsWithThatReading) {
  for (const bool is_suspended : {false, true}) {
    Turns turns{};
    Turn slow, quick;
    if (!is_suspended) turns.Resume(++now_);
    bool is_interrupted = false;
    turns.Take(slow, Turns::kExact, [&](bool) {
      if (!std::exchange(is_interrupted, true)) {
        turns.Resume(++now_);
        while (!turns.MayReuse(quick)) {
          quick.recorded_ticks = turns.Take(quick, Turns::kExact, [&](bool) { return ++now_; });
        }
      }
      return ++now_;
    });
    EXPECT_FALSE(turns.MayReuse(quick)) << is_suspended;
    EXPECT_GT(slow.ticks, quick.ticks) << is_suspended;
  }
}

TEST_F(TakingTurns, ThreadsThatFightReadTheClockUntilTurnsResume) {
  for (int i = 0; i < 100; ++i) Record(i % 2 == 0 ? a_ : b_, 10);
  clock_readings_ = 0;
  for (int i = 0; i < 1000; ++i) Record(a_, 10);
  EXPECT_EQ(clock_readings_, 1000);

  turns_.Resume(++now_);
  for (int i = 0; i < 1000; ++i) Record(a_, 10);
  EXPECT_LT(clock_readings_, 1050);
}

}  // namespace
}  // namespace truepeak
