#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace truepeak {

// What a thread knows of its latest stamp. Only events of one stream may share a turn.
struct Turn {
  // The initial value is no turn's.
  uint64_t ticks = UINT64_MAX;
  // `ticks`, once the stream has a record with them. Only then can a ShortRecord follow.
  uint64_t recorded_ticks = UINT64_MAX;
  // How many more small blocks may have these ticks.
  uint8_t blocks_left = 0;
  // How many stamps in a row came soon after the one before, and how many came after another
  // thread's.
  uint8_t quick_count = 0;
  uint8_t contended_count = 0;
};

// Orders the events of all threads, mostly without reading the clock, which costs more than all
// else that a small block needs.
//
// The process has one shared word: the ticks of its latest stamp, or *turn*. A thread that finds
// its own turn there knows that no other thread has had an event since, and reuses those ticks. Any
// other thread reads the clock, and replaces the word with a higher value.
//
//   thread A             thread B                the word
//   malloc x: at 100                             100
//   malloc y: at 100
//   free x:   at 100
//                        malloc x: at 170        170         B did not find a turn of its own
//   free y:   at 180                             180         nor did A
//
// If A passes an address to B, then B sees the word as A left it, or newer. So B's event sorts
// later.
//
// Threads that allocate at the same time would fight over the word's cache line. They then set the
// word to kSuspended, and all read the clock until the next call of Resume().
//
// It takes no lock, and is valid when zeroed.
class alignas(64) Turns {
 public:
  static constexpr uint8_t kBlocksInATurn = 128;

  // A rough stamp may be early by a few microseconds, and takes less room in a trace.
  enum Precision : uint8_t { kExact, kRough };

  // Whether the thread's next small block can have the ticks of its stream's last record.
  bool MayReuse(const Turn& turn) const {
    return turn.blocks_left != 0 && latest_.load(std::memory_order_acquire) == turn.recorded_ticks;
  }

  // The thread's next blocks read the clock, until it has again shown that it allocates quickly.
  static void SlowDown(Turn& turn) { turn.blocks_left = turn.quick_count = 0; }

  // Gives `turn` the present ticks. `read_clock(is_fenced)` is told whether the reading must wait
  // for the loads before it, which is needless if no other thread has had an event.
  uint64_t Take(Turn& turn, Precision precision, auto read_clock) {
    uint64_t latest = latest_.load(std::memory_order_acquire);
    const bool was_ours = latest == turn.ticks;
    uint64_t ticks = 0;
    do {
      ticks = std::max(read_clock(latest != turn.ticks), latest);
      if (precision == kRough && latest == turn.ticks) ticks -= (ticks - latest) % kRoughTicks;
      ticks = std::max(ticks, latest + 1);
    } while (!Publish(latest, ticks));
    const uint64_t gap_ticks = ticks - turn.ticks;
    turn.ticks = ticks;
    turn.blocks_left = 0;
    if (latest == kSuspended) return ticks;
    // A thread that allocates slowly reads the clock for each block, since it can afford to.
    if (IsStreak(turn.quick_count, gap_ticks < kQuickTicks)) turn.blocks_left = kBlocksInATurn;
    if (IsStreak(turn.contended_count, !was_ours && gap_ticks < kContendedTicks)) {
      turn.contended_count = 0;
      Suspend();
    }
    return ticks;
  }

  void Suspend() { latest_ = kSuspended; }

  // `ticks` is the present time, which is no thread's turn.
  void Resume(uint64_t ticks) {
    uint64_t suspended = kSuspended;
    latest_.compare_exchange_strong(suspended, ticks);
  }

 private:
  static constexpr uint64_t kSuspended = 0;
  // A tick is between one and a few nanoseconds.
  static constexpr uint64_t kQuickTicks = 1 << 16;
  static constexpr uint64_t kRoughTicks = 1 << 10;
  static constexpr uint64_t kContendedTicks = 1 << 9;

  // False if the word is no longer `latest`, which then gets its present value. Even a suspended
  // word is checked: a turn that began before `ticks` were read must not outlast them.
  bool Publish(uint64_t& latest, uint64_t ticks) {
    if (latest != kSuspended) return latest_.compare_exchange_strong(latest, ticks);
    return (latest = latest_.load(std::memory_order_acquire)) == kSuspended;
  }

  // Whether `holds` has been true many times in a row.
  static bool IsStreak(uint8_t& count, bool holds) {
    constexpr int kStreak = 16;
    count = holds ? std::min(count + 1, kStreak) : 0;
    return count == kStreak;
  }

  std::atomic<uint64_t> latest_;
};

}  // namespace truepeak
