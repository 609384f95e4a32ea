// Driver calls that must succeed, and their arguments.

#pragma once

#include <cuda.h>

#include <array>
#include <bit>
#include <cstddef>

#include "driver.h"

namespace cuda_programs {

using Physical = CUmemGenericAllocationHandle;

inline constexpr std::size_t kMiB = std::size_t{1} << 20;
inline constexpr CUmemLocation kOnHost = {CU_MEM_LOCATION_TYPE_HOST, 0};
inline constexpr CUmemLocation kOnNumaNode = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
inline constexpr CUmemAllocationHandleType kShareable = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
inline constexpr cuuint64_t kAutoFree = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

inline CUmemLocation OnDevice(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

// CUDA 13.5's CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN: a byte for the device, then the domain.
inline CUmemLocation InLocalityDomain(CUdevice device, int domain) {
  return std::bit_cast<CUmemLocation>(std::array{6, device | domain << 8});
}

CUmemPoolProps PoolAt(CUmemLocation location,
                      CUmemAllocationHandleType sharing = CU_MEM_HANDLE_TYPE_NONE);
CUmemAllocationProp PhysicalAt(CUmemLocation location,
                               CUmemAllocationHandleType sharing = CU_MEM_HANDLE_TYPE_NONE);

CUcontext UsePrimaryContext(const Driver& cuda, CUdevice device);
CUcontext PushNewContext(const Driver& cuda, CUdevice device);
CUdeviceptr AllocateDevice(const Driver& cuda, std::size_t size_bytes);
CUdeviceptr AllocateManaged(const Driver& cuda, std::size_t size_bytes);
void* AllocatePinned(const Driver& cuda, std::size_t size_bytes);
CUstream CreateStream(const Driver& cuda);
CUevent CreateEvent(const Driver& cuda);

CUmemoryPool DefaultPool(const Driver& cuda, CUdevice device);
CUmemoryPool CreatePool(const Driver& cuda, const CUmemPoolProps& properties);
void SetReleaseThreshold(const Driver& cuda, CUmemoryPool pool, cuuint64_t size_bytes);
CUdeviceptr AllocateAsync(const Driver& cuda, std::size_t size_bytes, CUstream stream = nullptr);
CUdeviceptr AllocateFrom(const Driver& cuda, CUmemoryPool pool, std::size_t size_bytes,
                         CUstream stream = nullptr);

CUdeviceptr ReserveAddresses(const Driver& cuda, std::size_t size_bytes);
Physical CreatePhysical(const Driver& cuda, std::size_t size_bytes,
                        const CUmemAllocationProp& properties);
void Map(const Driver& cuda, CUdeviceptr address, std::size_t size_bytes, Physical handle);
Physical RetainPhysical(const Driver& cuda, CUdeviceptr address);

// The process stands in for the other one that would import.
Physical ExportAndImport(const Driver& cuda, Physical exported);
CUmemoryPool ExportAndImport(const Driver& cuda, CUmemoryPool exported);
CUdeviceptr ExportAndImport(const Driver& cuda, CUdeviceptr exported, CUmemoryPool into);

CUgraph EndCapture(const Driver& cuda, CUstream stream);
void WaitForStream(const Driver& cuda, CUstream waiting, CUstream awaited, CUevent event);
CUgraphExec Instantiate(const Driver& cuda, CUgraph graph, cuuint64_t flags = 0);

}  // namespace cuda_programs
