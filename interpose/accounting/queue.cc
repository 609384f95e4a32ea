#include "interpose/accounting/queue.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <tuple>
#include <vector>

#include "interpose/accounting/arena.h"
#include "interpose/accounting/live_ledger.h"
#include "interpose/arch/clock.h"
#include "interpose/recorder/recorder.h"
#include "interpose/runtime/locks.h"
#include "interpose/runtime/scratch_stack.h"

namespace truepeak::accounting {
namespace {

// The ledger's code and tables are cold each time, so large batches cost less.
constexpr size_t kCellCount = 2048;
// Only every so many cells have room, outside them, for a message that a Cell cannot hold.
constexpr size_t kCellsForALongMessage = 16;
// An unfinished release is no longer awaited once it holds up this many events, or a Query 100 ms.
constexpr size_t kMaxBacklog = 4096;
constexpr uint64_t kPatienceNs = 100'000'000;

// What to do while a release holds the horizon back: nothing; move later events to the backlog; or
// give up on that release and apply everything.
enum Urgency : uint8_t { kOnlyIfUnblocked, kPatient, kImpatient };

enum class CellState : uint32_t { kVacant, kBeingFilled, kFull };

struct alignas(64) Cell {
  std::atomic<CellState> state;
  PostedEvent event;
  // Room for the message of a tensor's event.
  char message[48];
};
static_assert(sizeof(Cell) == 128);

// An event with a copy of its message.
struct KeptEvent {
  PostedEvent event;
  std::vector<char> message;
};

// The ledger, and the state of emptying the queue into it. It is allocated in the arena.
struct Consumer {
  LiveLedger ledger;
  // Events at or past the horizon, which wait because an earlier event may still be posted.
  std::vector<KeptEvent> backlog = {};
  // All events with lower ticks have been applied.
  uint64_t applied_until = 0;
  // A release that was stamped before these ticks is no longer waited for.
  uint64_t given_up_before = 0;
  // By provider, the ticks of the latest event that acquired an address.
  uint64_t last_acquired_at[kProviderCount] = {};
  // Scratch lists of ApplyPosted, kept so that it need not allocate.
  std::vector<const PostedEvent*> events = {};
  std::vector<Cell*> full_cells = {};
};

// All zero at the start of a process.
struct alignas(arch::kPageBytes) Queue {
  std::atomic<uint64_t> next_ticket;
  std::atomic<bool> out_of_memory;
  // In summary mode: an event has been posted since the cells were last read.
  std::atomic<bool> is_behind;
  // The holder of `ledger_lock` is in its last round, so the next thread to post must drain itself.
  std::atomic<bool> next_must_drain;
  // A bit for each cell that is full and has not been read.
  std::atomic<uint64_t> filled[kCellCount / 64];
  // Guarded by `ledger_lock`.
  Consumer* consumer;
  uint32_t summary_cause;
  // Events with lower ticks are of an earlier recording in this process.
  uint64_t start_ticks;
  Cell cells[kCellCount];
  char long_messages[kCellCount / kCellsForALongMessage][kMaxEventBytes];
};

constinit Queue queue = {};
constinit SpinLock ledger_lock;
constinit bool forked = false;

// The ticks below which events can be applied: no event that is still to be posted has to come
// before them, unless it is a release that has been given up on.
//
// Call it before reading the cells. If event B depends on event A, then A was either posted or
// announced in its stream's `unposted_since` before B was stamped.
uint64_t FindHorizon(uint64_t given_up_before) {
  uint64_t horizon = Ticks();
  arch::FenceCycleCounter();
  for (const Stream& stream : recorder::Streams()) {
    const uint64_t since = stream.unposted_since;
    if (since != 0 && since >= given_up_before) horizon = std::min(horizon, since);
  }
  return horizon;
}

void BeginSummaryIfDue(Consumer& consumer, uint64_t ticks) {
  if (recorder::IsInSummary(ticks) && !consumer.ledger.summary().has_begun()) {
    consumer.ledger.BeginSummary(queue.summary_cause, recorder::state.summary_from);
  }
}

void Apply(Consumer& consumer, const PostedEvent& event) {
  if (event.ticks < queue.start_ticks) return;
  BeginSummaryIfDue(consumer, event.ticks);
  const Provider provider = ProviderOf(event.kind);
  uint64_t& acquired_at = consumer.last_acquired_at[provider];
  if (Acquires(event.kind)) acquired_at = std::max(acquired_at, event.ticks);
  // A late release: its address may have been handed out again, and it would now end the new block.
  if (Releases(event.kind) && event.ticks < std::min(consumer.given_up_before, acquired_at)) {
    consumer.ledger.MarkApproximate(provider);
  }
  consumer.ledger.Apply(event);
}

void ApplyPosted(Consumer& consumer, Urgency urgency) {
  if (urgency == kImpatient || consumer.backlog.size() > kMaxBacklog)
    consumer.given_up_before = Ticks();
  const uint64_t horizon = FindHorizon(consumer.given_up_before);
  // A release is still under way. Return, since sorting a growing backlog at each event is slow.
  if (urgency == kOnlyIfUnblocked && horizon <= consumer.applied_until) return;

  std::vector<const PostedEvent*>& events = consumer.events;
  events.clear();
  for (const KeptEvent& kept : consumer.backlog) events.push_back(&kept.event);
  consumer.full_cells.clear();
  for (size_t word = 0; word < std::size(queue.filled); ++word) {
    if (queue.filled[word] == 0) continue;
    for (uint64_t bits = queue.filled[word].exchange(0); bits != 0; bits &= bits - 1) {
      Cell& cell = queue.cells[word * 64 + std::countr_zero(bits)];
      consumer.full_cells.push_back(&cell);
      events.push_back(&cell.event);
    }
  }
  // The cells are a ring, so they are usually in order but for where that begins.
  const auto time_of = [](auto* event) { return std::tie(event->ticks, event->ticket); };
  std::ranges::rotate(events, std::ranges::is_sorted_until(events, {}, time_of));
  if (!std::ranges::is_sorted(events, {}, time_of)) std::ranges::sort(events, {}, time_of);

  std::vector<KeptEvent> backlog;
  for (const PostedEvent* event : events) {
    if (event->ticks < horizon) {
      Apply(consumer, *event);
    } else {
      KeptEvent& kept =
          backlog.emplace_back(KeptEvent{*event, {event->message.begin(), event->message.end()}});
      kept.event.message = {kept.message.data(), kept.message.size()};
    }
  }
  BeginSummaryIfDue(consumer, horizon);
  consumer.backlog = std::move(backlog);
  consumer.applied_until = std::max(consumer.applied_until, horizon);
  for (Cell* cell : consumer.full_cells) {
    cell->state.store(CellState::kVacant, std::memory_order_release);
  }
}

constexpr auto kNothingMore = [](Consumer&, ScratchStack&) {};

void RunOutOfMemory() {
  queue.out_of_memory = true;
  if (recorder::HasSummary()) recorder::Fail("get memory for its summary", -ENOMEM);
}

// Applies posted events, calls `then`, and releases `ledger_lock`, which the caller holds.
void WorkAndUnlock(ScratchStack& scratch, Urgency urgency, auto then) {
  queue.is_behind = false;
  const auto work = [&] {
    if (queue.consumer == nullptr) {
      queue.consumer = new Consumer{LiveLedger(forked)};
      const recorder::State& state = recorder::state;
      if (state.started_late) queue.consumer->ledger.StartLate(state.without_driver);
    }
    ApplyPosted(*queue.consumer, urgency);
    queue.consumer->ledger.PublishSummary(scratch);
    then(*queue.consumer, scratch);
  };
  const bool heap_is_lost = recorder::HasSummary() && !heap::HasAllBlocks();
  if (queue.out_of_memory || heap_is_lost || !arena::Run(work)) RunOutOfMemory();
  ledger_lock.unlock();
  // A thread that found the lock taken has set `is_behind`. The fence makes the caller see that.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void CatchUpIn(ScratchStack& scratch) {
  // A few rounds at most, so that other threads' events cannot keep this thread here for ever.
  for (int rounds = 8; rounds > 0 && queue.is_behind && ledger_lock.try_lock(); --rounds) {
    if (rounds == 1) queue.next_must_drain = true;
    WorkAndUnlock(scratch, kOnlyIfUnblocked, kNothingMore);
  }
}

// Waits for `ledger_lock`, applies what can be, and calls `then`, unless memory has run out.
template <typename Then = decltype(kNothingMore)>
void Drain(Urgency urgency, Then then = kNothingMore) {
  const bool ran = OnScratchStack([&](ScratchStack& scratch) {
    ledger_lock.lock();
    WorkAndUnlock(scratch, urgency, then);
    CatchUpIn(scratch);
  });
  if (!ran) RunOutOfMemory();
}

// Returns a vacant cell, or null if out of memory. It may set `stream.unposted_since` to `ticks`.
Cell* TakeCell(Stream& stream, uint64_t ticks, bool is_long) {
  while (!queue.out_of_memory.load(std::memory_order_relaxed)) {
    const uint64_t ticket = queue.next_ticket.fetch_add(1, std::memory_order_relaxed);
    if (is_long && ticket % kCellsForALongMessage != 0) continue;
    Cell& cell = queue.cells[ticket % kCellCount];
    // Prefetch the next cell: it has long left the cache, and the next post would stall on it.
    const Cell& next = queue.cells[(ticket + 1) % kCellCount];
    __builtin_prefetch(&next.state, /*rw=*/1);
    __builtin_prefetch(next.message, /*rw=*/1);
    CellState state = CellState::kVacant;
    if (cell.state.compare_exchange_strong(state, CellState::kBeingFilled)) {
      cell.event.ticket = ticket;
      return &cell;
    }
    // Skip a cell that is being filled: this may be a signal handler that interrupted its writer.
    if (state != CellState::kFull) continue;
    // Draining takes long, and other threads' later events must not overtake this one meanwhile.
    if (stream.unposted_since == 0) stream.unposted_since = ticks;
    Drain(kPatient);
  }
  return nullptr;
}

}  // namespace

void Post(uint32_t kind, std::string_view message, uint64_t ticks, StackId stack, Stream& stream) {
  Slot& slot = *stream.slot;
  const uint64_t earlier_mark = stream.unposted_since;
  const bool is_long = message.size() > sizeof(Cell::message);
  Cell* cell = TakeCell(stream, ticks, is_long);
  if (cell == nullptr) return;
  PostedEvent& event = cell->event;
  event.ticks = ticks;
  event.kind = kind;
  event.stream = reinterpret_cast<uintptr_t>(&slot) / sizeof(Slot);
  event.stack = stack;
  if (IsBoundary(kind)) event.time_ns = ClockNs();
  if (CarriesSmallBlocks(kind)) event.heap = heap::TakePeakAndEnd(slot);
  const size_t index = cell - queue.cells;
  char* copy = is_long ? queue.long_messages[index / kCellsForALongMessage] : cell->message;
  event.message = {copy, message.copy(copy, kMaxEventBytes)};
  cell->state.store(CellState::kFull, std::memory_order_release);
  queue.filled[index / 64] |= uint64_t{1} << index % 64;
  stream.unposted_since.store(earlier_mark, std::memory_order_release);
  // Inside a ReleaseWriter the event cannot be applied yet. That writer calls CatchUp as it ends.
  // Samples wait for another event: they are many, and a kill that loses a few changes no level.
  if (earlier_mark == 0 && kind != kSampledBlocks && recorder::HasSummary()) CatchUp();
}

void CatchUp() {
  queue.is_behind = true;
  if (queue.next_must_drain && queue.next_must_drain.exchange(false)) {
    Drain(kOnlyIfUnblocked);
  } else if (!ledger_lock.is_held() && !OnScratchStack(CatchUpIn)) {
    RunOutOfMemory();
  }
}

void StartAsSummary(uint32_t cause, uint64_t start_ticks) {
  queue.summary_cause = cause;
  recorder::state.summary_from = start_ticks;
}

void BeginSummary(uint32_t cause) {
  // The switch is made under the ledger's lock, so that no later event has been applied.
  Drain(kPatient, [&](Consumer&, ScratchStack&) {
    if (!recorder::HasSummary()) StartAsSummary(cause, Ticks());
  });
  recorder::HasSummary() ? CatchUp() : recorder::Fail("get memory for a summary", -ENOMEM);
}

uint64_t CloseSummary() {
  uint64_t record_count = 0;
  Drain(kImpatient, [&](Consumer& consumer, ScratchStack& scratch) {
    record_count = consumer.ledger.summary().Close(scratch);
  });
  return record_count;
}

void Query(void (*read)(const LiveLedger&, void*), void* argument) {
  const uint64_t asked_at = Ticks();
  const uint64_t deadline_ns = ClockNs() + kPatienceNs;
  while (true) {
    bool is_behind = false;
    Drain(ClockNs() > deadline_ns ? kImpatient : kPatient,
          [&](const Consumer& consumer, ScratchStack&) {
            is_behind = consumer.applied_until <= asked_at;
            if (!is_behind) read(consumer.ledger, argument);
          });
    if (!is_behind) return;
    sys::Pause();
  }
}

std::optional<MappedLevels> ForEachPrivateMapping(void (*visit)(uintptr_t, uintptr_t, StackId,
                                                                void*),
                                                  void* argument) {
  std::optional<MappedLevels> levels;
  Drain(kPatient, [&](const Consumer& consumer, ScratchStack&) {
    const Ledger& ledger = consumer.ledger.ledger();
    ledger.mappings().ForEachPrivate(
        [&](uintptr_t start, uintptr_t end, StackId stack) { visit(start, end, stack, argument); });
    levels = {ledger.levels().Of(kHostPinned), ledger.levels().Of(kHostShared)};
  });
  return levels;
}

void Restart() {
  OnScratchStack([](ScratchStack&) {
    const std::lock_guard held(ledger_lock);
    // A ledger that ran out of memory was left in the middle of a change.
    if (queue.out_of_memory.exchange(false) || !arena::Run([] { delete queue.consumer; })) {
      arena::Reset();
    }
    queue.consumer = nullptr;
    queue.start_ticks = Ticks();
    forked = false;
  });
  heap::Clear();
}

void RestartInChild() {
  forked = true;
  // Zeroes the queue without copying the parent's pages.
  if (sys::Call(SYS_madvise, &queue, sizeof queue, MADV_DONTNEED) != 0) new (&queue) Queue{};
  arena::Reset();
  heap::Reset();
}

}  // namespace truepeak::accounting
