#include "cudasim.h"
#include "state/machine.h"

void cudasim_begin_window() {
  cudasim::Process& process = cudasim::ThisProcess();
  const std::scoped_lock lock(process.mutex);
  process.ledger.BeginWindow();
}

cudasim::Usage cudasim_usage(int device, cudasim::Kind kind) {
  cudasim::Process& process = cudasim::ThisProcess();
  const std::scoped_lock lock(process.mutex);
  return process.ledger.Read(device, kind);
}
