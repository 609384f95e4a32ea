// A pluggable allocator for PyTorch that can give its memory back while tensors still point at it,
// as inference servers do between the rounds of reinforcement learning.

#include <cuda.h>

#include <cstddef>
#include <map>

#include "require.h"

namespace {

using cuda_programs::Expect;

struct Segment {
  std::size_t size_bytes;
  int device;
};

std::map<CUdeviceptr, Segment>& Segments() {
  static auto* const kSegments = new std::map<CUdeviceptr, Segment>;
  return *kSegments;
}

void MapNewMemory(CUdeviceptr address, const Segment& segment) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, segment.device};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  Expect(cuMemCreate(&handle, segment.size_bytes, &properties, 0));
  Expect(cuMemMap(address, segment.size_bytes, 0, handle, 0));
  Expect(cuMemSetAccess(address, segment.size_bytes, &access, 1));
  Expect(cuMemRelease(handle));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* TakeSegment(std::size_t size_bytes, int device, void* /*stream*/) {
  CUdeviceptr address = 0;
  Expect(cuMemAddressReserve(&address, size_bytes, 0, 0, 0));
  MapNewMemory(address, Segments()[address] = {size_bytes, device});
  return reinterpret_cast<void*>(address);
}

// Only while awake.
void FreeSegment(void* segment, std::size_t size_bytes, int /*device*/, void* /*stream*/) {
  const auto address = reinterpret_cast<CUdeviceptr>(segment);
  Expect(cuMemUnmap(address, size_bytes));
  Expect(cuMemAddressFree(address, size_bytes));
  Segments().erase(address);
}

void FallAsleep() {
  for (const auto& [address, segment] : Segments()) Expect(cuMemUnmap(address, segment.size_bytes));
}

void Wake() {
  for (const auto& [address, segment] : Segments()) MapNewMemory(address, segment);
}
}
#pragma GCC visibility pop
