// PyTorch's tensors, through functions that libc10.so exports.

#include "base/pool_symbols.h"
#include "interpose/frameworks/pool_events.h"
#include "interpose/frameworks/torch/captured_tensors.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/export.h"
#include "interpose/scopes/scopes.h"

namespace truepeak::pools {

// c10::Device.
struct TorchDevice {
  int8_t type;
  int8_t index;

  bool is_cuda() const { return type == 1 && index >= 0; }
};

namespace {

// libc10.so is usually loaded privately, where RTLD_NEXT does not look. The two report functions
// only inform PyTorch's profiler, so the program can run on if they are not found.
constinit Next<void(void*, int64_t, size_t, size_t, TorchDevice), FindInAnyLibrary>
    real_report_usage(TRUEPEAK_TORCH_REPORT_USAGE);
constinit Next<void(int64_t, size_t, size_t, TorchDevice), FindInAnyLibrary> real_report_failure(
    TRUEPEAK_TORCH_REPORT_FAILURE);
constinit Next<void*(size_t), RequireInAnyLibrary> real_allocate_cpu(TRUEPEAK_TORCH_ALLOCATE_CPU);
constinit Next<void(void*), RequireInAnyLibrary> real_free_cpu(TRUEPEAK_TORCH_FREE_CPU);

constexpr Pool kCpuPool{1, field::PoolPlace::kOnHost};

Pool CudaPool(TorchDevice device) {
  const auto ordinal = static_cast<uint8_t>(device.index);
  return {kCpuPool.id + 1 + ordinal, field::PoolPlace::kOnDevice, ordinal};
}

}  // namespace

TRUEPEAK_EXPORT void ReportUsage(void*, int64_t, size_t, size_t,
                                 TorchDevice) __asm__(TRUEPEAK_TORCH_REPORT_USAGE);
TRUEPEAK_EXPORT void ReportFailure(int64_t, size_t, size_t,
                                   TorchDevice) __asm__(TRUEPEAK_TORCH_REPORT_FAILURE);
TRUEPEAK_EXPORT void* AllocateCpu(size_t) __asm__(TRUEPEAK_TORCH_ALLOCATE_CPU);
TRUEPEAK_EXPORT void FreeCpu(void*) __asm__(TRUEPEAK_TORCH_FREE_CPU);

// PyTorch's CUDA allocator calls this for each block, under its lock, with or without a profiler.
void ReportUsage(void* block, int64_t change_bytes, size_t total_allocated_bytes,
                 size_t total_reserved_bytes, TorchDevice device) {
  if (device.is_cuda() && change_bytes > 0) {
    CudaPool(device).RecordAllocation(block, change_bytes, total_allocated_bytes,
                                      total_reserved_bytes);
  } else if (device.is_cuda() && change_bytes < 0) {
    CudaPool(device).RecordFree(block);
    OnDeviceTensorFreed();
  }
  auto* real = real_report_usage.get();
  if (real != nullptr)
    real(block, change_bytes, total_allocated_bytes, total_reserved_bytes, device);
}

void ReportFailure(int64_t size_bytes, size_t total_allocated_bytes, size_t total_reserved_bytes,
                   TorchDevice device) {
  if (device.is_cuda()) CudaPool(device).RecordFailure(size_bytes);
  auto* real = real_report_failure.get();
  if (real != nullptr) real(size_bytes, total_allocated_bytes, total_reserved_bytes, device);
}

// CPU tensors reach ReportUsage only while PyTorch's memory profiling is on. Turning it on would
// change what torch.profiler sees, and take a lock for each tensor that a fork could leave held.
void* AllocateCpu(size_t size_bytes) {
  scopes::FollowTorchLoops();
  void* block = real_allocate_cpu.get()(size_bytes);
  if (block != nullptr) kCpuPool.RecordAllocation(block, size_bytes);
  return block;
}

void FreeCpu(void* block) {
  if (block != nullptr) kCpuPool.RecordFree(block);
  real_free_cpu.get()(block);
}

// For python/truepeak/_torch_statistics.py.
TRUEPEAK_EXPORT void truepeak_torch_sample(uint32_t ordinal, uint64_t active_bytes,
                                           uint64_t inactive_bytes, uint64_t retries) {
  EventMessage sample(field::Event::kTorchSample);
  sample.Uint(field::TorchSample::kOrdinal, ordinal)
      .Uint(field::TorchSample::kActiveBytes, active_bytes)
      .Uint(field::TorchSample::kInactiveBytes, inactive_bytes)
      .Uint(field::TorchSample::kAllocationRetries, retries);
  RecordEvent(sample);
}

}  // namespace truepeak::pools
