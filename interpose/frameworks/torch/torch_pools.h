#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/frameworks/pool_events.h"
#include "interpose/loader/imports.h"
#include "interpose/loader/loaded_objects.h"

// What the hooks of PyTorch's allocators share.
namespace truepeak::pools {

// c10::Device.
struct TorchDevice {
  int8_t type;
  int8_t index;

  bool is_cuda() const { return type == 1 && index >= 0; }
};

// c10::cuda::CUDAStream, which is passed in two registers.
struct TorchStream {
  uint64_t words[2];
};

inline constexpr Pool kCpuPool{1, field::PoolPlace::kOnHost};

inline Pool CudaPool(int8_t device_index) {
  const auto ordinal = static_cast<uint8_t>(device_index);
  return {kCpuPool.id + 1 + ordinal, field::PoolPlace::kOnDevice, ordinal};
}

// For a lookup under the CUDA allocator's lock. dlsym would wait there for the loader's lock, whose
// holder may be a library's constructor that wants a tensor.
inline void* FindUnderTorchLock(const char* name) {
  return reinterpret_cast<void*>(FindLaterExport(name).start);
}

// Warns that `used` lacks some memory, because this build of PyTorch is not as expected.
inline void NoteUndercount(std::string_view what_is_lacking) {
  if (loaded_objects::PathWith("libc10_cuda") == nullptr) return;
  RecordNotice("cuda_undercount", "this build of PyTorch is not known, so cudaN.used lacks ",
               what_is_lacking, ". Upgrade truepeak");
}

}  // namespace truepeak::pools
