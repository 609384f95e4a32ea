#include "interpose/runtime/scratch_stack.h"

#include <sys/mman.h>

#include <atomic>
#include <iterator>

#include "base/sys.h"
#include "interpose/arch/assembly.h"
#include "interpose/arch/cpu.h"
#include "interpose/runtime/fork_safety.h"

namespace truepeak {
namespace {

// Zeroed pages are a valid one, so only the pages in use cost memory.
struct Worker {
  char guard_page[arch::kPageBytes];
  char stack[128 * 1024];
  ScratchStack scratch;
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

}  // namespace

bool RunOnScratchStack(void (*work)(ScratchStack&, void*), void* argument) {
  const sys::SignalBlock no_signals;
  const int seat = TakeSeat();
  Worker*& worker = seats[seat].worker;
  if (worker == nullptr) worker = NewWorker();
  const bool ready = worker != nullptr;
  if (ready) {
    arch::CallOnStack(&worker->scratch, argument, reinterpret_cast<void*>(work),
                      std::end(worker->stack));
  }
  seats[seat].taken.store(false, std::memory_order_release);
  return ready;
}

void ResetScratchStacks() {
  for (Seat& seat : seats) {
    seat.worker = nullptr;
    seat.taken = false;
  }
}

}  // namespace truepeak
