#include "calls.h"

#include <unistd.h>

#include "require.h"

namespace cuda_programs {

CUmemPoolProps PoolAt(CUmemLocation location, CUmemAllocationHandleType sharing) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.handleTypes = sharing;
  properties.location = location;
  return properties;
}

CUmemAllocationProp PhysicalAt(CUmemLocation location, CUmemAllocationHandleType sharing) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = sharing;
  properties.location = location;
  return properties;
}

CUcontext UsePrimaryContext(const Driver& cuda, CUdevice device) {
  CUcontext context = nullptr;
  Expect(cuda.cuDevicePrimaryCtxRetain(&context, device));
  Expect(cuda.cuCtxSetCurrent(context));
  return context;
}

CUcontext PushNewContext(const Driver& cuda, CUdevice device) {
  CUcontext context = nullptr;
  Expect(cuda.cuCtxCreate_v2(&context, 0, device));
  return context;
}

CUdeviceptr AllocateDevice(const Driver& cuda, std::size_t size_bytes) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAlloc_v2(&pointer, size_bytes));
  return pointer;
}

CUdeviceptr AllocateManaged(const Driver& cuda, std::size_t size_bytes) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAllocManaged(&pointer, size_bytes, CU_MEM_ATTACH_GLOBAL));
  return pointer;
}

void* AllocatePinned(const Driver& cuda, std::size_t size_bytes) {
  void* pointer = nullptr;
  Expect(cuda.cuMemAllocHost_v2(&pointer, size_bytes));
  return pointer;
}

CUstream CreateStream(const Driver& cuda) {
  CUstream stream = nullptr;
  Expect(cuda.cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  return stream;
}

CUevent CreateEvent(const Driver& cuda) {
  CUevent event = nullptr;
  Expect(cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

CUmemoryPool DefaultPool(const Driver& cuda, CUdevice device) {
  CUmemoryPool pool = nullptr;
  Expect(cuda.cuDeviceGetDefaultMemPool(&pool, device));
  return pool;
}

CUmemoryPool CreatePool(const Driver& cuda, const CUmemPoolProps& properties) {
  CUmemoryPool pool = nullptr;
  Expect(cuda.cuMemPoolCreate(&pool, &properties));
  return pool;
}

void SetReleaseThreshold(const Driver& cuda, CUmemoryPool pool, cuuint64_t size_bytes) {
  Expect(cuda.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &size_bytes));
}

CUdeviceptr AllocateAsync(const Driver& cuda, std::size_t size_bytes, CUstream stream) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAllocAsync(&pointer, size_bytes, stream));
  return pointer;
}

CUdeviceptr AllocateFrom(const Driver& cuda, CUmemoryPool pool, std::size_t size_bytes,
                         CUstream stream) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAllocFromPoolAsync(&pointer, size_bytes, pool, stream));
  return pointer;
}

CUdeviceptr ReserveAddresses(const Driver& cuda, std::size_t size_bytes) {
  CUdeviceptr pointer = 0;
  Expect(cuda.cuMemAddressReserve(&pointer, size_bytes, /*alignment=*/0, /*addr=*/0, /*flags=*/0));
  return pointer;
}

Physical CreatePhysical(const Driver& cuda, std::size_t size_bytes,
                        const CUmemAllocationProp& properties) {
  Physical handle = 0;
  Expect(cuda.cuMemCreate(&handle, size_bytes, &properties, /*flags=*/0));
  return handle;
}

void Map(const Driver& cuda, CUdeviceptr address, std::size_t size_bytes, Physical handle) {
  Expect(cuda.cuMemMap(address, size_bytes, /*offset=*/0, handle, /*flags=*/0));
}

Physical RetainPhysical(const Driver& cuda, CUdeviceptr address) {
  Physical handle = 0;
  Expect(cuda.cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(address)));
  return handle;
}

Physical ExportAndImport(const Driver& cuda, Physical exported) {
  int file = -1;
  Expect(cuda.cuMemExportToShareableHandle(&file, exported, kShareable, /*flags=*/0));
  Physical imported = 0;
  Expect(cuda.cuMemImportFromShareableHandle(&imported, reinterpret_cast<void*>(file), kShareable));
  close(file);
  return imported;
}

CUmemoryPool ExportAndImport(const Driver& cuda, CUmemoryPool exported) {
  int file = -1;
  Expect(cuda.cuMemPoolExportToShareableHandle(&file, exported, kShareable, /*flags=*/0));
  CUmemoryPool imported = nullptr;
  Expect(cuda.cuMemPoolImportFromShareableHandle(&imported, reinterpret_cast<void*>(file),
                                                 kShareable, /*flags=*/0));
  close(file);
  return imported;
}

CUdeviceptr ExportAndImport(const Driver& cuda, CUdeviceptr exported, CUmemoryPool into) {
  CUmemPoolPtrExportData data{};
  Expect(cuda.cuMemPoolExportPointer(&data, exported));
  CUdeviceptr imported = 0;
  Expect(cuda.cuMemPoolImportPointer(&imported, into, &data));
  return imported;
}

CUgraph EndCapture(const Driver& cuda, CUstream stream) {
  CUgraph graph = nullptr;
  Expect(cuda.cuStreamEndCapture(stream, &graph));
  return graph;
}

void WaitForStream(const Driver& cuda, CUstream waiting, CUstream awaited, CUevent event) {
  Expect(cuda.cuEventRecord(event, awaited));
  Expect(cuda.cuStreamWaitEvent(waiting, event, CU_EVENT_WAIT_DEFAULT));
}

CUgraphExec Instantiate(const Driver& cuda, CUgraph graph, cuuint64_t flags) {
  CUgraphExec executable = nullptr;
  Expect(cuda.cuGraphInstantiateWithFlags(&executable, graph, flags));
  return executable;
}

}  // namespace cuda_programs
