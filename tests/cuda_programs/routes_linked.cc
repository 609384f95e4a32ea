// The ways into the driver of a program that is linked to it.

#include <dlfcn.h>

#include "driver.h"

namespace cuda_programs {

std::optional<Driver> OpenDriver(std::string_view route) {
  const Ledger ledger = {&cudasim_begin_window, &cudasim_usage, &cudasim_wait_count};
  if (route == "symbols") {
#define CUDA_PROGRAMS_ADDRESS(name, suffix, first, last) &name##suffix,
    return Driver{CUDA_PROGRAMS_FUNCTIONS(CUDA_PROGRAMS_ADDRESS) ledger};
#undef CUDA_PROGRAMS_ADDRESS
  }
  if (route == "dlsym_default") return DriverByDlsym(RTLD_DEFAULT);
  if (route == "proc_v1") return DriverByProcAddress(&cuGetProcAddress, Version::kLast, ledger);
  if (route == "proc_v2") return DriverByProcAddress(&cuGetProcAddress_v2, Version::kLast, ledger);
  return std::nullopt;
}

}  // namespace cuda_programs
