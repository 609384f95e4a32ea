#include "interpose/accounting/queue.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <tuple>
#include <vector>

#include "interpose/accounting/arena.h"
#include "interpose/accounting/live_ledger.h"
#include "interpose/arch/clock.h"
#include "interpose/recorder/recorder.h"
#include "interpose/runtime/locks.h"
#include "interpose/runtime/scratch_stack.h"

namespace truepeak::live {
namespace {

constexpr size_t kCellCount = 512;
// How long events wait for a release that was stamped before them and is still under way.
constexpr size_t kMaxBacklog = 4096;
constexpr uint64_t kPatienceNs = 100'000'000;

enum Urgency : uint8_t { kIfOfUse, kPatient, kImpatient };

enum class CellState : uint32_t { kVacant, kBeingFilled, kFull };

struct alignas(64) Cell {
  std::atomic<CellState> state;
  PostedEvent event;
};

// In the arena.
struct Books {
  LiveLedger accounts;
  // Events that an earlier one may still overtake.
  std::vector<PostedEvent> backlog = {};
  // All before these ticks have been applied.
  uint64_t applied_until = 0;
  // A release that is older is no longer waited for.
  uint64_t given_up_before = 0;
  uint64_t last_acquired_at[kProviderCount] = {};
  // Kept for their capacity.
  std::vector<const PostedEvent*> events = {};
  std::vector<Cell*> full_cells = {};
};

// All zero at the start of a process.
struct alignas(arch::kPageBytes) Queue {
  std::atomic<uint64_t> next_ticket;
  std::atomic<bool> out_of_memory;
  std::atomic<bool> is_behind;
  // The holder of `books_lock` will not come back for more, so the next to post must wait for it.
  std::atomic<bool> wants_relief;
  // A bit for each cell that is full and has not been read.
  std::atomic<uint64_t> filled[kCellCount / 64];
  // Guarded by `books_lock`.
  Books* books;
  uint32_t summary_cause;
  Cell cells[kCellCount];
};

constinit Queue queue = {};
constinit SpinLock books_lock;
constinit bool forked = false;

// No event that is still to be posted has to come before one with lower ticks than these, unless it
// is a release that has been given up on.
//
// Call it before the cells are read. An event that depends on another is stamped after that one was
// posted, or after its stream was marked.
uint64_t FindHorizon(uint64_t given_up_before) {
  uint64_t horizon = Ticks();
  arch::FenceCycleCounter();
  for (const Stream& stream : recorder::Streams()) {
    const uint64_t since = stream.unposted_since;
    if (since != 0 && since >= given_up_before) horizon = std::min(horizon, since);
  }
  return horizon;
}

void BeginSummaryIfDue(Books& books, uint64_t ticks) {
  if (recorder::IsInSummary(ticks) && !books.accounts.summary().has_begun()) {
    books.accounts.BeginSummary(queue.summary_cause, recorder::state.summary_from);
  }
}

void Apply(Books& books, const PostedEvent& event) {
  BeginSummaryIfDue(books, event.ticks);
  const Provider provider = ProviderOf(event.kind);
  uint64_t& acquired_at = books.last_acquired_at[provider];
  if (Acquires(event.kind)) acquired_at = std::max(acquired_at, event.ticks);
  // What it gave up may have been handed out again, and it would now end the new block.
  if (Releases(event.kind) && event.ticks < std::min(books.given_up_before, acquired_at)) {
    books.accounts.MarkApproximate(provider);
  }
  books.accounts.Apply(event);
}

void ApplyPosted(Books& books, Urgency urgency) {
  if (urgency == kImpatient || books.backlog.size() > kMaxBacklog) books.given_up_before = Ticks();
  const uint64_t horizon = FindHorizon(books.given_up_before);
  // A release is still under way, and to sort the backlog for each event would take ever longer.
  if (urgency == kIfOfUse && horizon <= books.applied_until) return;

  std::vector<const PostedEvent*>& events = books.events;
  events.clear();
  for (const PostedEvent& event : books.backlog) events.push_back(&event);
  books.full_cells.clear();
  for (size_t word = 0; word < std::size(queue.filled); ++word) {
    if (queue.filled[word] == 0) continue;
    for (uint64_t bits = queue.filled[word].exchange(0); bits != 0; bits &= bits - 1) {
      Cell& cell = queue.cells[word * 64 + std::countr_zero(bits)];
      books.full_cells.push_back(&cell);
      events.push_back(&cell.event);
    }
  }
  std::ranges::sort(events, {}, [](auto* event) { return std::tie(event->ticks, event->ticket); });

  std::vector<PostedEvent> backlog;
  for (const PostedEvent* event : events) {
    if (event->ticks < horizon) {
      Apply(books, *event);
    } else {
      backlog.push_back(*event);
    }
  }
  BeginSummaryIfDue(books, horizon);
  books.backlog = std::move(backlog);
  books.applied_until = std::max(books.applied_until, horizon);
  for (Cell* cell : books.full_cells) {
    cell->state.store(CellState::kVacant, std::memory_order_release);
  }
}

void RunOutOfMemory() {
  queue.out_of_memory = true;
  if (recorder::HasSummary()) recorder::Fail("get memory for its summary", -ENOMEM);
}

// For the holder of `books_lock`, which it releases.
void WorkAndUnlock(ScratchStack& scratch, Urgency urgency, auto then) {
  queue.is_behind = false;
  const auto work = [&] {
    if (queue.books == nullptr) queue.books = new Books{LiveLedger(forked)};
    ApplyPosted(*queue.books, urgency);
    queue.books->accounts.PublishSummary(scratch);
    then(*queue.books, scratch);
  };
  const bool heap_is_lost = recorder::HasSummary() && !heap::IsSound();
  if (queue.out_of_memory || heap_is_lost || !arena::Run(work)) RunOutOfMemory();
  books_lock.unlock();
  // Whoever found the lock taken had set `is_behind` first.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void CatchUpIn(ScratchStack& scratch) {
  // Other threads must not keep this one here for ever.
  for (int rounds = 8; rounds > 0 && queue.is_behind && books_lock.try_lock(); --rounds) {
    if (rounds == 1) queue.wants_relief = true;
    WorkAndUnlock(scratch, kIfOfUse, [](Books&, ScratchStack&) {});
  }
}

// Applies what can be, and calls `then` with the books, unless they are out of memory.
void Drain(Urgency urgency, auto then) {
  const bool ran = OnScratchStack([&](ScratchStack& scratch) {
    books_lock.lock();
    WorkAndUnlock(scratch, urgency, then);
    CatchUpIn(scratch);
  });
  if (!ran) RunOutOfMemory();
}

// Null if events are no longer wanted. It may leave `stream` marked as having one of these ticks.
Cell* TakeCell(Stream& stream, uint64_t ticks) {
  while (!queue.out_of_memory.load(std::memory_order_relaxed)) {
    const uint64_t ticket = queue.next_ticket.fetch_add(1, std::memory_order_relaxed);
    Cell& cell = queue.cells[ticket % kCellCount];
    // By its turn a cell has long left the cache, and the exchange would wait for it.
    const Cell& next = queue.cells[(ticket + 1) % kCellCount];
    __builtin_prefetch(&next.state, /*rw=*/1);
    __builtin_prefetch(&next.event.bytes[32], /*rw=*/1);
    CellState state = CellState::kVacant;
    if (cell.state.compare_exchange_strong(state, CellState::kBeingFilled)) {
      cell.event.ticket = ticket;
      return &cell;
    }
    // One that is being filled is passed over: this may be a handler that has interrupted that.
    if (state != CellState::kFull) continue;
    // This takes long, and other threads' later events must not overtake ours meanwhile.
    if (stream.unposted_since == 0) stream.unposted_since = ticks;
    Drain(kPatient, [](Books&, ScratchStack&) {});
  }
  return nullptr;
}

}  // namespace

void Post(uint32_t kind, std::string_view message, uint64_t ticks, StackId stack, Stream& stream) {
  Slot& slot = *stream.slot;
  const uint64_t earlier_mark = stream.unposted_since;
  Cell* cell = TakeCell(stream, ticks);
  if (cell == nullptr) return;
  PostedEvent& event = cell->event;
  event.ticks = ticks;
  event.kind = kind;
  event.stream = reinterpret_cast<uintptr_t>(&slot) / sizeof(Slot);
  event.stack = stack;
  if (IsBoundary(kind)) event.time_ns = ClockNs();
  if (CutsTheHeap(kind)) event.heap = heap::Cut(slot);
  event.size_bytes = message.copy(event.bytes, sizeof event.bytes);
  cell->state.store(CellState::kFull, std::memory_order_release);
  const size_t index = cell - queue.cells;
  queue.filled[index / 64] |= uint64_t{1} << index % 64;
  stream.unposted_since.store(earlier_mark, std::memory_order_release);
  // Under a mark, the event would only wait for it.
  if (earlier_mark == 0 && recorder::HasSummary()) CatchUp();
}

void CatchUp() {
  queue.is_behind = true;
  if (queue.wants_relief && queue.wants_relief.exchange(false)) {
    Drain(kIfOfUse, [](Books&, ScratchStack&) {});
  } else if (!books_lock.is_held() && !OnScratchStack(CatchUpIn)) {
    RunOutOfMemory();
  }
}

void StartAsSummary(uint32_t cause, uint64_t start_ticks) {
  queue.summary_cause = cause;
  recorder::state.summary_from = start_ticks;
}

void BeginSummary(uint32_t cause) {
  // Under the lock, so that no later event has been applied.
  Drain(kPatient, [&](Books&, ScratchStack&) {
    if (!recorder::HasSummary()) StartAsSummary(cause, Ticks());
  });
  recorder::HasSummary() ? CatchUp() : recorder::Fail("get memory for a summary", -ENOMEM);
}

uint64_t CloseSummary() {
  uint64_t record_count = 0;
  Drain(kImpatient, [&](Books& books, ScratchStack& scratch) {
    record_count = books.accounts.summary().Close(scratch);
  });
  return record_count;
}

void Query(void (*read)(const LiveLedger&, void*), void* argument) {
  const uint64_t asked_at = Ticks();
  const uint64_t deadline_ns = ClockNs() + kPatienceNs;
  while (true) {
    bool is_behind = false;
    Drain(ClockNs() > deadline_ns ? kImpatient : kPatient, [&](const Books& books, ScratchStack&) {
      is_behind = books.applied_until <= asked_at;
      if (!is_behind) read(books.accounts, argument);
    });
    if (!is_behind) return;
    sys::Pause();
  }
}

void RestartInChild() {
  forked = true;
  // Zeroes it without copying the parent's pages.
  if (sys::Call(SYS_madvise, &queue, sizeof queue, MADV_DONTNEED) != 0) new (&queue) Queue{};
  arena::Reset();
  heap::Reset();
}

}  // namespace truepeak::live
