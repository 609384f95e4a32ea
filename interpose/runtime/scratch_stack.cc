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

// A ScratchStack with its call stack. It is valid when zeroed, so only pages in use cost memory.
struct Mapping {
  char guard_page[arch::kPageBytes];
  char stack[128 * 1024];
  ScratchStack scratch;
};

struct PoolEntry {
  std::atomic<bool> taken;
  // Guarded by `taken`.
  Mapping* mapping;
};

// Each entry takes 1 to 2 MiB once used.
constinit PoolEntry pool[12] = {};

PoolEntry& TakeEntry() {
  while (true) {
    for (PoolEntry& entry : pool) {
      if (!entry.taken.exchange(true, std::memory_order_acquire)) return entry;
    }
    sys::Pause();
  }
}

Mapping* NewMapping() {
  void* memory = sys::MapMemory(sizeof(Mapping));
  if (memory == nullptr) return nullptr;
  KeepFromChildren(memory, sizeof(Mapping));
  sys::Call(SYS_mprotect, memory, sizeof Mapping::guard_page, PROT_NONE);
  return static_cast<Mapping*>(memory);
}

}  // namespace

bool RunOnScratchStack(void (*work)(ScratchStack&, void*), void* argument) {
  const sys::SignalBlock no_signals;
  PoolEntry& entry = TakeEntry();
  Mapping*& mapping = entry.mapping;
  if (mapping == nullptr) mapping = NewMapping();
  const bool ready = mapping != nullptr;
  if (ready) {
    arch::CallOnStack(&mapping->scratch, argument, reinterpret_cast<void*>(work),
                      std::end(mapping->stack));
  }
  entry.taken.store(false, std::memory_order_release);
  return ready;
}

void ResetScratchStacks() {
  for (PoolEntry& entry : pool) {
    entry.mapping = nullptr;
    entry.taken = false;
  }
}

}  // namespace truepeak
