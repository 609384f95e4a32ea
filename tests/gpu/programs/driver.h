#pragma once

#include <cuda.h>

#include <string>

// Each has one ABI from CUDA 12.0 to 13, so that any of those versions may be asked for.
#define GPU_FUNCTIONS(X)           \
  X(cuArrayCreate)                 \
  X(cuArrayDestroy)                \
  X(cuCtxGetCurrent)               \
  X(cuCtxSetCurrent)               \
  X(cuDeviceGet)                   \
  X(cuDeviceGetDefaultMemPool)     \
  X(cuDeviceGetGraphMemAttribute)  \
  X(cuDeviceGraphMemTrim)          \
  X(cuDevicePrimaryCtxReset)       \
  X(cuDevicePrimaryCtxRetain)      \
  X(cuDeviceSetGraphMemAttribute)  \
  X(cuGraphDestroy)                \
  X(cuGraphExecDestroy)            \
  X(cuGraphInstantiateWithFlags)   \
  X(cuGraphLaunch)                 \
  X(cuInit)                        \
  X(cuMemAddressFree)              \
  X(cuMemAddressReserve)           \
  X(cuMemAlloc)                    \
  X(cuMemAllocAsync)               \
  X(cuMemAllocFromPoolAsync)       \
  X(cuMemAllocManaged)             \
  X(cuMemAllocPitch)               \
  X(cuMemCreate)                   \
  X(cuMemFree)                     \
  X(cuMemFreeAsync)                \
  X(cuMemFreeHost)                 \
  X(cuMemGetAllocationGranularity) \
  X(cuMemGetInfo)                  \
  X(cuMemHostAlloc)                \
  X(cuMemHostRegister)             \
  X(cuMemHostUnregister)           \
  X(cuMemMap)                      \
  X(cuMemPoolCreate)               \
  X(cuMemPoolDestroy)              \
  X(cuMemPoolGetAttribute)         \
  X(cuMemPoolSetAttribute)         \
  X(cuMemPoolTrimTo)               \
  X(cuMemRelease)                  \
  X(cuMemRetainAllocationHandle)   \
  X(cuMemUnmap)                    \
  X(cuModuleGetGlobal)             \
  X(cuModuleLoadData)              \
  X(cuPointerGetAttributes)        \
  X(cuStreamBeginCapture)          \
  X(cuStreamCreate)                \
  X(cuStreamEndCapture)            \
  X(cuStreamIsCapturing)           \
  X(cuStreamSynchronize)           \
  X(cuStreamWaitValue32)           \
  X(cuThreadExchangeStreamCaptureMode)

namespace gpu {

inline constexpr int kAskedVersion = 12000;

// The driver's functions, however they were found.
struct Driver {
#define GPU_MEMBER(name) decltype(&::name) name = nullptr;
  GPU_FUNCTIONS(GPU_MEMBER)
#undef GPU_MEMBER
};

// Each program has its own routes, and so its own definition.
Driver OpenDriver(const std::string& route);

// `find` is given a function's name, and the name of the export that cuda.h means by it.
template <typename Find>
Driver LookUpDriver(Find find) {
  Driver driver;
#define GPU_QUOTE(name) #name
#define GPU_LOOK_UP(name) \
  driver.name = reinterpret_cast<decltype(driver.name)>(find(#name, GPU_QUOTE(name)));
  GPU_FUNCTIONS(GPU_LOOK_UP)
#undef GPU_LOOK_UP
#undef GPU_QUOTE
  return driver;
}

}  // namespace gpu
