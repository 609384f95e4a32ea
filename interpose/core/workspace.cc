#include "interpose/core/workspace.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>

#include "base/sys.h"
#include "interpose/core/fork_safety.h"

namespace truepeak {
namespace {

// Zeroed pages are a valid one, so only the pages in use cost memory.
struct Worker {
  char guard_page[4096];
  char stack[128 * 1024];
  ucontext_t caller;
  ucontext_t callee;
  void (*work)(Workspace&, void*);
  void* argument;
  Workspace workspace;
};

struct Seat {
  std::atomic<bool> taken;
  // Guarded by `taken`.
  Worker* worker;
};

// Each takes up to about 1 MiB once used.
constinit Seat seats[12] = {};

int TakeSeat() {
  while (true) {
    for (Seat& seat : seats) {
      if (!seat.taken.exchange(true, std::memory_order_acquire)) return &seat - seats;
    }
    sys::Pause();
  }
}

Worker* NewWorker() {
  void* memory = sys::MapMemory(sizeof(Worker));
  if (memory == nullptr) return nullptr;
  KeepFromChildren(memory, sizeof(Worker));
  sys::Call(SYS_mprotect, memory, sizeof Worker::guard_page, PROT_NONE);
  return static_cast<Worker*>(memory);
}

void WorkAtSeat(int seat) {
  Worker& worker = *seats[seat].worker;
  worker.work(worker.workspace, worker.argument);
}

void SwitchTo(Worker& worker, int seat) {
  getcontext(&worker.callee);
  worker.callee.uc_stack = {.ss_sp = worker.stack, .ss_flags = 0, .ss_size = sizeof worker.stack};
  worker.callee.uc_link = &worker.caller;
  makecontext(&worker.callee, reinterpret_cast<void (*)()>(&WorkAtSeat), 1, seat);
  swapcontext(&worker.caller, &worker.callee);
}

}  // namespace

bool RunInWorkspace(void (*work)(Workspace&, void*), void* argument) {
  const sys::SignalBlock no_signals;
  const int seat = TakeSeat();
  Worker*& worker = seats[seat].worker;
  if (worker == nullptr) worker = NewWorker();
  const bool ready = worker != nullptr;
  if (ready) {
    worker->work = work;
    worker->argument = argument;
    SwitchTo(*worker, seat);
  }
  seats[seat].taken.store(false, std::memory_order_release);
  return ready;
}

void ResetWorkspaces() {
  for (Seat& seat : seats) {
    seat.worker = nullptr;
    seat.taken = false;
  }
}

}  // namespace truepeak
