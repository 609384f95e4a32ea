// A second user of NVTX in the process, through NVIDIA's C++ wrappers.

#include <cstdlib>
#include <nvtx3/nvtx3.hpp>

namespace {

struct Solver {
  static constexpr const char* name = "solver";
};

struct StepName {
  static constexpr const char* message = "step";
};

// It runs before a preloaded library's.
__attribute__((constructor)) void OnLoad() {
  if (std::getenv("RANGE_AT_LOAD") != nullptr) const nvtx3::scoped_range range("step");
}

}  // namespace

extern "C" void InScopedRange(void (*work)()) {
  const nvtx3::scoped_range range("step");
  work();
}

extern "C" void InRegisteredRange(void (*work)()) {
  const nvtx3::scoped_range_in<Solver> range(nvtx3::registered_string_in<Solver>::get<StepName>());
  work();
}

extern "C" void PopInSolver() { nvtxDomainRangePop(nvtx3::domain::get<Solver>()); }
