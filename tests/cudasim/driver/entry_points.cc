#include <cuda.h>
#include <cudaTypedefs.h>

#include <span>
#include <string_view>
#include <utility>

namespace {

struct EntryPoint {
  std::string_view name;
  int version;
  bool per_thread;
  void* function;
};

// The cast lets the compiler check each row's name, version and export against cudaTypedefs.h.
#define CUDASIM_ROW(name, version, per_thread, type, function) \
  { #name, version, per_thread, reinterpret_cast < void*>(static_cast <type>(function)) }
#define CUDASIM_ENTRY(name, version, suffix) \
  CUDASIM_ROW(name, version, false, PFN_##name##_v##version, name##suffix)
#define CUDASIM_PER_THREAD_ENTRY(name, version) \
  CUDASIM_ROW(name, version, true, PFN_##name##_v##version##_ptsz, name##_ptsz)

std::span<const EntryPoint> EntryPoints() {
  static const EntryPoint kEntryPoints[] = {
      CUDASIM_ENTRY(cuInit, 2000, ),
      CUDASIM_ENTRY(cuDriverGetVersion, 2020, ),
      CUDASIM_ENTRY(cuGetExportTable, 3000, ),
      CUDASIM_ENTRY(cuGetErrorName, 6000, ),
      CUDASIM_ENTRY(cuGetErrorString, 6000, ),
      CUDASIM_ENTRY(cuGetProcAddress, 11030, ),
      CUDASIM_ENTRY(cuGetProcAddress, 12000, _v2),

      CUDASIM_ENTRY(cuDeviceGet, 2000, ),
      CUDASIM_ENTRY(cuDeviceGetCount, 2000, ),
      CUDASIM_ENTRY(cuDeviceGetName, 2000, ),
      CUDASIM_ENTRY(cuDeviceGetUuid, 9020, ),
      CUDASIM_ENTRY(cuDeviceGetUuid, 11040, _v2),
      CUDASIM_ENTRY(cuDeviceTotalMem, 3020, _v2),

      CUDASIM_ENTRY(cuDevicePrimaryCtxGetState, 7000, ),
      CUDASIM_ENTRY(cuDevicePrimaryCtxRelease, 7000, ),
      CUDASIM_ENTRY(cuDevicePrimaryCtxRelease, 11000, _v2),
      CUDASIM_ENTRY(cuDevicePrimaryCtxReset, 7000, ),
      CUDASIM_ENTRY(cuDevicePrimaryCtxReset, 11000, _v2),
      CUDASIM_ENTRY(cuDevicePrimaryCtxRetain, 7000, ),

      CUDASIM_ENTRY(cuCtxCreate, 3020, _v2),
      CUDASIM_ENTRY(cuCtxCreate, 11040, _v3),
      CUDASIM_ENTRY(cuCtxCreate, 12050, _v4),
      CUDASIM_ENTRY(cuCtxDestroy, 2000, ),
      CUDASIM_ENTRY(cuCtxDestroy, 4000, _v2),
      CUDASIM_ENTRY(cuCtxGetCurrent, 4000, ),
      CUDASIM_ENTRY(cuCtxGetDevice, 2000, ),
      CUDASIM_ENTRY(cuCtxGetDevice, 13000, _v2),
      CUDASIM_ENTRY(cuCtxPopCurrent, 4000, _v2),
      CUDASIM_ENTRY(cuCtxPushCurrent, 4000, _v2),
      CUDASIM_ENTRY(cuCtxSetCurrent, 4000, ),

      CUDASIM_ENTRY(cuMemAlloc, 2000, ),
      CUDASIM_ENTRY(cuMemAlloc, 3020, _v2),
      CUDASIM_ENTRY(cuMemAllocManaged, 6000, ),
      CUDASIM_ENTRY(cuMemAllocPitch, 3020, _v2),
      CUDASIM_ENTRY(cuMemFree, 2000, ),
      CUDASIM_ENTRY(cuMemFree, 3020, _v2),
      CUDASIM_ENTRY(cuMemGetInfo, 3020, _v2),

      CUDASIM_ENTRY(cuMemAllocHost, 3020, _v2),
      CUDASIM_ENTRY(cuMemFreeHost, 2000, ),
      CUDASIM_ENTRY(cuMemHostAlloc, 2020, ),
      CUDASIM_ENTRY(cuMemHostRegister, 4000, ),
      CUDASIM_ENTRY(cuMemHostRegister, 6050, _v2),
      CUDASIM_ENTRY(cuMemHostUnregister, 4000, ),

      CUDASIM_ENTRY(cuMemAllocAsync, 11020, ),
      CUDASIM_PER_THREAD_ENTRY(cuMemAllocAsync, 11020),
      CUDASIM_ENTRY(cuMemFreeAsync, 11020, ),
      CUDASIM_PER_THREAD_ENTRY(cuMemFreeAsync, 11020),

      CUDASIM_ENTRY(cuMemCreate, 10020, ),
      CUDASIM_ENTRY(cuMemGetAllocationGranularity, 10020, ),
      CUDASIM_ENTRY(cuMemRelease, 10020, ),
  };
  return kEntryPoints;
}

struct Answer {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
};

// The newest ABI that is not newer than `version`; a per-thread one, if wanted, beats any other.
Answer Find(std::string_view name, int version, bool want_per_thread) {
  Answer answer;
  std::pair<bool, int> best_rank = {false, 0};
  for (const EntryPoint& entry : EntryPoints()) {
    if (entry.name != name || (entry.per_thread && !want_per_thread)) continue;
    const std::pair rank = {entry.per_thread, entry.version};
    if (entry.version <= version && rank > best_rank) {
      best_rank = rank;
      answer = {entry.function, CU_GET_PROC_ADDRESS_SUCCESS};
    } else if (answer.function == nullptr) {
      answer.status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
  }
  return answer;
}

}  // namespace

// Works before cuInit, since cuInit itself is looked up this way.
CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  if (name == nullptr || function == nullptr || version > CUDA_VERSION ||
      flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Answer answer = Find(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  *function = answer.function;
  if (status != nullptr) *status = answer.status;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}
