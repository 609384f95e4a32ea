#include "interpose/live/queue.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <tuple>
#include <vector>

#include "interpose/core/clock.h"
#include "interpose/core/locks.h"
#include "interpose/core/recorder.h"
#include "interpose/core/workspace.h"
#include "interpose/live/accounts.h"
#include "interpose/live/arena.h"

namespace truepeak::live {
namespace {

constexpr size_t kCellCount = 512;
// How long events wait for a release that was stamped before them and is still under way.
constexpr size_t kMaxBacklog = 4096;
constexpr uint64_t kPatienceNs = 100'000'000;

enum class CellState : uint32_t { kVacant, kBeingFilled, kFull };

struct alignas(64) Cell {
  std::atomic<CellState> state;
  PostedEvent event;
};

// In the arena.
struct Books {
  Accounts accounts;
  // Events that an earlier one may still overtake.
  std::vector<PostedEvent> backlog = {};
  // All before these ticks have been applied.
  uint64_t applied_until = 0;
  // A release that is older is no longer waited for.
  uint64_t given_up_before = 0;
  uint64_t last_acquired_at[kProviderCount] = {};
};

// All zero at the start of a process.
struct alignas(4096) Queue {
  std::atomic<uint64_t> next_ticket;
  std::atomic<bool> out_of_memory;
  // Guarded by `books_lock`.
  Books* books;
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
  _mm_lfence();
  for (const Stream& stream : recorder::Streams()) {
    const uint64_t since = stream.unposted_since;
    if (since != 0 && since >= given_up_before) horizon = std::min(horizon, since);
  }
  return horizon;
}

void Apply(Books& books, const PostedEvent& event) {
  const Provider provider = ProviderOf(event.kind);
  uint64_t& acquired_at = books.last_acquired_at[provider];
  if (Acquires(event.kind)) acquired_at = std::max(acquired_at, event.ticks);
  // What it gave up may have been handed out again, and it would now end the new block.
  if (Releases(event.kind) && event.ticks < std::min(books.given_up_before, acquired_at)) {
    books.accounts.Doubt(provider);
  }
  books.accounts.Apply(event);
}

void ApplyPosted(Books& books, bool impatient) {
  if (impatient || books.backlog.size() > kMaxBacklog) books.given_up_before = Ticks();
  const uint64_t horizon = FindHorizon(books.given_up_before);

  std::vector<Cell*> full_cells;
  std::vector<const PostedEvent*> events;
  events.reserve(books.backlog.size() + kCellCount);
  for (const PostedEvent& event : books.backlog) events.push_back(&event);
  for (Cell& cell : queue.cells) {
    if (cell.state.load(std::memory_order_acquire) != CellState::kFull) continue;
    full_cells.push_back(&cell);
    events.push_back(&cell.event);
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
  books.backlog = std::move(backlog);
  books.applied_until = std::max(books.applied_until, horizon);
  for (Cell* cell : full_cells) cell->state.store(CellState::kVacant, std::memory_order_release);
}

// Applies what can be, and calls `then` with the books, unless they are out of memory.
void Drain(bool impatient, auto then) {
  const sys::SignalBlock no_signals;
  const std::lock_guard lock(books_lock);
  if (queue.out_of_memory) return;
  const auto work = [&] {
    if (queue.books == nullptr) queue.books = new Books{Accounts(forked)};
    ApplyPosted(*queue.books, impatient);
    then(*queue.books);
  };
  bool finished = false;
  InWorkspace([&](Workspace&) { finished = arena::Run(work); });
  queue.out_of_memory = !finished;
}

// Null if events are no longer wanted. It may leave `stream` marked as having one of these ticks.
Cell* TakeCell(Stream& stream, uint64_t ticks) {
  while (!queue.out_of_memory.load(std::memory_order_relaxed)) {
    const uint64_t ticket = queue.next_ticket.fetch_add(1, std::memory_order_relaxed);
    Cell& cell = queue.cells[ticket % kCellCount];
    CellState state = CellState::kVacant;
    if (cell.state.compare_exchange_strong(state, CellState::kBeingFilled)) {
      cell.event.ticket = ticket;
      return &cell;
    }
    // One that is being filled is passed over: this may be a handler that has interrupted that.
    if (state != CellState::kFull) continue;
    // This takes long, and other threads' later events must not overtake ours meanwhile.
    if (stream.unposted_since == 0) stream.unposted_since = ticks;
    Drain(/*impatient=*/false, [](const Books&) {});
  }
  return nullptr;
}

}  // namespace

void Post(uint32_t kind, std::string_view message, uint64_t ticks, Stream& stream) {
  Slot& slot = *stream.slot;
  const uint64_t earlier_mark = stream.unposted_since;
  Cell* cell = TakeCell(stream, ticks);
  if (cell == nullptr) return;
  PostedEvent& event = cell->event;
  event.ticks = ticks;
  event.kind = kind;
  event.stream = reinterpret_cast<uintptr_t>(&slot) / sizeof(Slot);
  if (IsBoundary(kind)) {
    event.time_ns = ClockNs();
    event.heap = heap::Cut(slot);
  }
  event.size_bytes = message.copy(event.bytes, sizeof event.bytes);
  cell->state.store(CellState::kFull, std::memory_order_release);
  stream.unposted_since.store(earlier_mark, std::memory_order_release);
}

void Consult(void (*read)(const Accounts&, void*), void* argument) {
  const uint64_t asked_at = Ticks();
  const uint64_t deadline_ns = ClockNs() + kPatienceNs;
  while (true) {
    bool is_behind = false;
    Drain(/*impatient=*/ClockNs() > deadline_ns, [&](const Books& books) {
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
