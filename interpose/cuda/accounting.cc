#include "interpose/cuda/accounting.h"

#include <link.h>

#include <atomic>

namespace truepeak::cuda {
namespace {

struct DeviceState {
  std::atomic<bool> described;
  std::atomic<CUcontext> primary_context;
};

constinit DeviceState devices[256] = {};

DeviceState* StateOf(std::optional<uint32_t> ordinal) {
  return ordinal && *ordinal < std::size(devices) ? &devices[*ordinal] : nullptr;
}

void DescribeOnce(CUdevice device, uint32_t ordinal) {
  DeviceState* state = StateOf(ordinal);
  if (state == nullptr || state->described.exchange(true)) return;
  Event description(field::Event::kCudaDevice);
  description.Uint(field::CudaDevice::kOrdinal, ordinal)
      .Text(field::CudaDevice::kUuid, UuidOf(device).view());
  RecordEvent(description);
}

bool HasAPool(std::string_view library) {
  for (const char* name : {"libc10_cuda", "libtensorflow", "xla_cuda_plugin", "librmm", "/cupy/"}) {
    if (library.find(name) != std::string_view::npos) return true;
  }
  return false;
}

// What such a library takes from the driver is a slab, of which any part may be unused.
void NoteFrameworkPools() {
  static constinit std::atomic<bool> noted = false;
  if (noted) return;
  const auto has_a_pool = [](dl_phdr_info* object, size_t, void*) {
    return HasAPool(object->dlpi_name) ? 1 : 0;
  };
  if (dl_iterate_phdr(has_a_pool, nullptr) == 0 || noted.exchange(true)) return;
  RecordNotice("cuda_pool_unseen",
               "the framework's memory pool is not looked into, so cudaN.used falls back to "
               "cudaN.driver: it counts what the pool holds, whether in use or cached");
}

}  // namespace

void RecordAllocation(uint32_t memory, uint64_t address, uint64_t size_bytes) {
  if (address == 0) return;
  const std::optional<CUdevice> device = CurrentDevice();
  const std::optional<uint32_t> ordinal = device ? OrdinalOf(*device) : std::nullopt;
  if (ordinal) {
    DescribeOnce(*device, *ordinal);
  } else if (memory != kPinned) {
    return NoteUncountedMemory();
  }
  Event allocation(field::Event::kCudaAllocate);
  allocation.Uint(field::CudaAllocate::kAddress, address)
      .Uint(field::CudaAllocate::kSizeBytes, size_bytes)
      .Uint(field::CudaAllocate::kMemory, memory)
      .Uint(field::CudaAllocate::kOrdinal, ordinal.value_or(0))
      .Uint(field::CudaAllocate::kContext, AddressOf(CurrentContext()));
  RecordEvent(allocation);
  if (memory != kPinned) NoteFrameworkPools();
}

void AddFree(Lease& lease, uint64_t address) {
  if (address == 0) return;
  Event release(field::Event::kCudaFree);
  release.Uint(field::CudaFree::kAddress, address);
  lease.Add(release);
}

void AddContextEnd(Lease& lease, CUcontext context) {
  if (context == nullptr) return;
  Event end(field::Event::kCudaContextEnd);
  end.Uint(field::CudaContextEnd::kContext, AddressOf(context));
  lease.Add(end);
}

void NoteUncountedMemory() {
  static constinit std::atomic<bool> noted = false;
  if (noted.exchange(true)) return;
  RecordNotice("cuda_uncounted",
               "the program took device memory in a way that is not counted (stream-ordered "
               "pools, virtual memory management, graphs or arrays), so the cudaN series are too "
               "low");
}

void RememberPrimaryContext(CUdevice device, CUcontext context) {
  if (DeviceState* state = StateOf(OrdinalOf(device))) state->primary_context = context;
}

CUcontext PrimaryContextOf(CUdevice device) {
  const DeviceState* state = StateOf(OrdinalOf(device));
  return state != nullptr ? state->primary_context.load() : nullptr;
}

}  // namespace truepeak::cuda
