#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <optional>
#include <string_view>

#include "cudasim.h"

// X(name, suffix of the export, first CUDA version with that ABI, last one)
#define CUDA_PROGRAMS_FUNCTIONS(X)                       \
  X(cuInit, , 2000, CUDA_VERSION)                        \
  X(cuDevicePrimaryCtxRetain, , 7000, CUDA_VERSION)      \
  X(cuDevicePrimaryCtxRelease, , 7000, 10020)            \
  X(cuDevicePrimaryCtxRelease, _v2, 11000, CUDA_VERSION) \
  X(cuDevicePrimaryCtxReset, , 7000, 10020)              \
  X(cuDevicePrimaryCtxReset, _v2, 11000, CUDA_VERSION)   \
  X(cuCtxCreate, _v2, 3020, 11030)                       \
  X(cuCtxDestroy, , 2000, 3020)                          \
  X(cuCtxDestroy, _v2, 4000, CUDA_VERSION)               \
  X(cuCtxSetCurrent, , 4000, CUDA_VERSION)               \
  X(cuCtxPushCurrent, _v2, 4000, CUDA_VERSION)           \
  X(cuCtxPopCurrent, _v2, 4000, CUDA_VERSION)            \
  X(cuMemAlloc, , 2000, 3010)                            \
  X(cuMemAlloc, _v2, 3020, CUDA_VERSION)                 \
  X(cuMemAllocPitch, _v2, 3020, CUDA_VERSION)            \
  X(cuMemAllocManaged, , 6000, CUDA_VERSION)             \
  X(cuMemFree, , 2000, 3010)                             \
  X(cuMemFree, _v2, 3020, CUDA_VERSION)                  \
  X(cuMemAllocHost, _v2, 3020, CUDA_VERSION)             \
  X(cuMemHostAlloc, , 2020, CUDA_VERSION)                \
  X(cuMemFreeHost, , 2000, CUDA_VERSION)                 \
  X(cuMemHostRegister, , 4000, 6000)                     \
  X(cuMemHostRegister, _v2, 6050, CUDA_VERSION)          \
  X(cuMemHostUnregister, , 4000, CUDA_VERSION)           \
  X(cuMemAllocAsync, , 11020, CUDA_VERSION)              \
  X(cuMemAllocAsync, _ptsz, 11020, CUDA_VERSION)         \
  X(cuMemFreeAsync, , 11020, CUDA_VERSION)               \
  X(cuMemFreeAsync, _ptsz, 11020, CUDA_VERSION)          \
  X(cuMemCreate, , 10020, CUDA_VERSION)                  \
  X(cuMemRelease, , 10020, CUDA_VERSION)

namespace cuda_programs {

struct Ledger {
  static Ledger In(void* library);

  decltype(&::cudasim_begin_window) begin_window = nullptr;
  decltype(&::cudasim_usage) usage = nullptr;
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
