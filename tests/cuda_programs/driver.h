#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <optional>
#include <string_view>

#include "cudasim.h"
#include "cudasim_waits.h"
#include "functions.h"

namespace cuda_programs {

struct Ledger {
  static Ledger In(void* library);

  decltype(&::cudasim_begin_window) begin_window = nullptr;
  decltype(&::cudasim_usage) usage = nullptr;
  decltype(&::cudasim_wait_count) wait_count = nullptr;
};

// The driver's functions, each under the name of its export, however they were found.
struct Driver {
#define CUDA_PROGRAMS_MEMBER(name, suffix, first, last) \
  decltype(&::name##suffix) name##suffix = nullptr;
  CUDA_PROGRAMS_FUNCTIONS(CUDA_PROGRAMS_MEMBER)
#undef CUDA_PROGRAMS_MEMBER

  Ledger ledger;
};

// Which of the CUDA versions that share an ABI to ask for: libcudart gives the first, and a
// program that passes CUDA_VERSION gives the last.
enum class Version : std::uint8_t { kFirst, kLast };

Driver DriverByDlsym(void* library);
Driver DriverByProcAddress(PFN_cuGetProcAddress_v11030 look_up, Version version, Ledger ledger);
Driver DriverByProcAddress(PFN_cuGetProcAddress_v12000 look_up, Version version, Ledger ledger);

// Nothing if this program has no such route. The program that is linked to the driver and the one
// that loads it each have their own definition.
std::optional<Driver> OpenDriver(std::string_view route);

}  // namespace cuda_programs
