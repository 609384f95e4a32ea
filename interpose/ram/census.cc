#include "interpose/ram/census.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "base/sys.h"
#include "base/time_budget.h"
#include "interpose/libc/allocator.h"
#include "interpose/ram/malloc_regions.h"
#include "interpose/ram/page_tally.h"
#include "interpose/runtime/scratch_stack.h"

namespace truepeak::ram {
namespace {

// A smaller process has no census, unless it has reserved a block of kHugeBlockBytes.
constexpr uint64_t kLeastAnonymousBytes = 8 << 20;
constexpr size_t kHugeBlockBytes = 64 << 20;
// A smaller holder is not listed.
constexpr uint64_t kLeastHolderBytes = 256 << 10;

uint64_t Distance(uint64_t one, uint64_t other) { return one > other ? one - other : other - one; }

// What may have changed the use of a process's pages.
struct Activity {
  uint64_t time_ns = 0;
  uint64_t anonymous_bytes = 0;
  // Only in a forked process, where copying a page is a fault but changes no count of pages.
  uint64_t faulted_bytes = 0;
  uint64_t huge_blocks = 0;
};

// When the censuses of one Occasion are due.
class Schedule {
 public:
  explicit constexpr Schedule(double saved_ns) : budget_(0.002, saved_ns) {}

  bool HasTime(uint64_t now_ns) const { return budget_.Allows(now_ns); }

  bool HasMoved(const Activity& now) const {
    const uint64_t least_bytes = std::max<uint64_t>(2 << 20, now.anonymous_bytes / 100);
    return now.huge_blocks != last_.huge_blocks ||
           std::max(Distance(now.anonymous_bytes, last_.anonymous_bytes),
                    now.faulted_bytes - last_.faulted_bytes) >= least_bytes;
  }

  // Censuses thin out as a process ages, but not those of a new high, which may be its last.
  bool IsDue(const Activity& now, uint64_t age_ns) const {
    constexpr uint64_t kLongestGapNs = 60'000'000'000;
    return HasMoved(now) && (now.anonymous_bytes > highest_bytes_ + highest_bytes_ / 100 ||
                             now.time_ns - last_.time_ns >= std::min(age_ns / 64, kLongestGapNs));
  }

  void Took(const Activity& now, uint64_t cost_ns) {
    last_ = now;
    highest_bytes_ = std::max(highest_bytes_, now.anonymous_bytes);
    budget_.Spend(now.time_ns, cost_ns);
  }

 private:
  TimeBudget budget_;
  Activity last_;
  uint64_t highest_bytes_ = 0;
};

// What a forked child starts afresh.
struct CensusState {
  bool is_wanted = false;
  uint64_t start_ns = 0;
  std::atomic<Occasion> occasion = Occasion::kAnyTime;
  std::atomic<uint64_t> anonymous_bytes = 0;
  std::atomic<uint64_t> huge_blocks = 0;
  std::atomic<bool> has_children = false;
  std::atomic<bool> is_listing_for_a_child = false;
  // Guards the schedules and `listed`. A thread that finds it set goes on without a census.
  std::atomic<bool> is_counting = false;
  Schedule at_any_time{20e6};
  Schedule between_steps{30e6};
};

constinit CensusState census;
constinit AddressRanges listed, for_children, inherited;

uint64_t FaultedBytes() {
  rusage usage{};
  if (inherited.is_whole()) sys::Call(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_minflt * arch::kPageBytes;
}

void WriteCensus(const PageTally& tally, bool between_steps, Slot& slot) {
  const uint64_t ticks = Ticks();
  for (uint32_t kind = 0; kind < tally.kinds.size(); ++kind) {
    for (const KindTally::Holder& holder : tally.kinds[kind].holders) {
      if (holder.bytes < kLeastHolderBytes) continue;
      char buffer[2 * sizeof(Record)];
      MessageWriter message(buffer);
      message.Uint(field::RamHolder::kKind, kind)
          .Uint(field::RamHolder::kStack, holder.stack)
          .Uint(field::RamHolder::kBytes, holder.bytes)
          .Uint(field::RamHolder::kCount, holder.count);
      slot.AppendEvent(ticks, field::Event::kRamHolder, message.view());
    }
  }
  namespace total = field::RamCensus;
  namespace kind = field::RamKind;
  EventMessage message(field::Event::kRamCensus);
  message.Uint(total::kTouchedBytes, tally.kinds[kind::kTouchedPages].total_bytes)
      .Uint(total::kUntouchedHeapBytes, tally.kinds[kind::kUntouchedHeap].total_bytes)
      .Uint(total::kUntouchedMappingBytes, tally.kinds[kind::kUntouchedMappings].total_bytes)
      .Uint(total::kFreeBytes, tally.kinds[kind::kFreePages].total_bytes)
      .Uint(total::kCopiedBytes, tally.kinds[kind::kCopiedPages].total_bytes)
      .Uint(total::kSmallBlocksBytes, listed.totals().small_blocks_bytes)
      .Uint(total::kFreeInThreadArenasBytes, tally.free_in_thread_arenas_bytes)
      .Uint(total::kPinnedBytes, listed.totals().pinned_bytes)
      .Uint(total::kSharedBytes, listed.totals().shared_bytes)
      .Uint(total::kBetweenSteps, between_steps ? 1 : 0)
      .Uint(total::kGlibc, real_allocator.is_glibcs ? 1 : 0);
  slot.AppendEvent(ticks, message.field(), message.view());
}

void TakeCensus(Stream& stream, uint64_t anonymous_bytes, bool between_steps) {
  constexpr size_t kMostRecords =
      3 * KindTally::kMostHolders * std::tuple_size_v<decltype(PageTally::kinds)> +
      RecordsForEvent(kMaxEventBytes);
  if (!stream.slot.load()->HasRoom(kMostRecords * kWordsInARecord + EventWriter::kRoomWords) &&
      !recorder::Flush(stream)) {
    return;
  }
  listed.ListOwn(/*with_samples=*/false);
  listed.AddInherited(inherited);
  if (!listed.is_whole()) return;
  OnScratchStack([&](ScratchStack& scratch) {
    using Window = PageSampler::Window;
    static_assert(sizeof scratch.message >= PageSampler::kWindowCapacity * sizeof(Window) + 8);
    void* room = scratch.message + -reinterpret_cast<uintptr_t>(scratch.message) % alignof(Window);
    const std::span windows(new (room) Window[PageSampler::kWindowCapacity],
                            PageSampler::kWindowCapacity);
    const sys::Descriptor pagemap(sys::Open("/proc/self/pagemap", O_RDONLY));
    PageSampler sampler(pagemap.get(), windows, listed.ranges(), anonymous_bytes);
    const PageTally tally(listed.ranges(), listed.totals(), census.has_children, sampler);
    if (!sampler.has_failed()) WriteCensus(tally, between_steps, *stream.slot);
  });
}

}  // namespace

void Start(bool is_wanted) {
  new (&census) CensusState{.is_wanted = is_wanted, .start_ns = ClockNs()};
  inherited.TakeFrom(for_children);
  malloc_regions::Reset();
}

void ForgetParent() {
  census.is_wanted = false;
  malloc_regions::Reset();
}

void NoteHeapBlock(uintptr_t address, size_t size_bytes, StackId stack) {
  if (!census.is_wanted) return;
  if (size_bytes >= kHugeBlockBytes) ++census.huge_blocks;
  // glibc keeps these flags with a block's size. Any other allocator may keep any block's pages.
  constexpr size_t kIsMmapped = 2, kNonMainArena = 4;
  const size_t flags = real_allocator.is_glibcs ? reinterpret_cast<const size_t*>(address)[-1] : 0;
  if ((flags & kIsMmapped) != 0) return;
  malloc_regions::Note(address, size_bytes, stack, (flags & kNonMainArena) != 0);
}

void BeforeFork() {
  if (!census.is_wanted || !recorder::IsRecordingThisProcess()) return;
  census.has_children = true;
  if (census.anonymous_bytes < kLeastAnonymousBytes ||
      census.is_listing_for_a_child.exchange(true)) {
    return;
  }
  for_children.ListOwn(/*with_samples=*/true);
  census.is_listing_for_a_child = false;
}

void Announce(Occasion occasion) { census.occasion = occasion; }

void TakeCensusIfDue(Stream& stream, uint64_t anonymous_bytes, uint64_t now_ns) {
  const Occasion occasion = census.occasion.exchange(Occasion::kAnyTime);
  census.anonymous_bytes = anonymous_bytes;
  if ((anonymous_bytes < kLeastAnonymousBytes && census.huge_blocks == 0) ||
      census.is_counting.exchange(true)) {
    return;
  }
  const bool between_steps = occasion == Occasion::kBetweenSteps;
  Schedule& schedule = between_steps ? census.between_steps : census.at_any_time;
  // A forked worker leaves without freeing anything, so it has copied most as it exits.
  const bool is_last = occasion == Occasion::kExit && inherited.is_whole();
  if (is_last || schedule.HasTime(now_ns)) {
    const Activity now{now_ns, anonymous_bytes, FaultedBytes(), census.huge_blocks};
    if (is_last ? schedule.HasMoved(now) : schedule.IsDue(now, now_ns - census.start_ns)) {
      const uint64_t cpu_ns = ClockNs(CLOCK_THREAD_CPUTIME_ID);
      TakeCensus(stream, anonymous_bytes, between_steps);
      schedule.Took(now, ClockNs(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    }
  }
  census.is_counting = false;
}

}  // namespace truepeak::ram
