#pragma once

#include <cuda.h>

#include <mutex>
#include <optional>

#include "state/config.h"
#include "state/contexts.h"
#include "state/ledger.h"
#include "state/memory.h"

namespace cudasim {

// What exists once cuInit has succeeded.
struct Machine {
  Machine(const Config& settings, Ledger& ledger)
      : config(settings), contexts(settings.device_count), memory(settings.device_bytes, ledger) {}

  [[nodiscard]] bool HasDevice(CUdevice device) const {
    return device >= 0 && device < config.device_count;
  }

  Config config;
  Contexts contexts;
  Memory memory;
};

struct Process {
  std::mutex mutex;
  Ledger ledger;                   // Guarded by `mutex`.
  std::optional<Machine> machine;  // Guarded by `mutex`.
};

// Never destroyed, since programs call the driver from their exit handlers.
inline Process& ThisProcess() {
  static auto* const kProcess = new Process;
  return *kProcess;
}

// The three functions below run a driver call's body under the lock, after the checks that the
// documents promise. Each body returns the call's CUresult.

template <typename Body>
CUresult WithMachine(Body body) {
  Process& process = ThisProcess();
  const std::scoped_lock lock(process.mutex);
  if (!process.machine) return CUDA_ERROR_NOT_INITIALIZED;
  return body(*process.machine);
}

template <typename Body>
CUresult WithDevice(CUdevice device, Body body) {
  return WithMachine([&](Machine& machine) {
    return machine.HasDevice(device) ? body(machine) : CUDA_ERROR_INVALID_DEVICE;
  });
}

template <typename Body>
CUresult WithCurrentContext(Body body) {
  return WithMachine([&](Machine& machine) {
    const CUresult status = context_stack::CheckTop();
    return status == CUDA_SUCCESS ? body(machine, *context_stack::Top()) : status;
  });
}

}  // namespace cudasim
