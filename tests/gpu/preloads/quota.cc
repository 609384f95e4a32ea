// A GPU quota, as on a card that a cluster shares out: a preloaded dlsym whose cuMemAlloc refuses
// blocks above 1 GiB.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <string_view>

#include "libc_dlsym.h"

namespace {

constexpr size_t kQuotaBytes = 1 << 30;

constinit std::atomic<PFN_cuMemAlloc_v3020> allocate = nullptr;

CUresult AllocateWithinQuota(CUdeviceptr* block, size_t size_bytes) {
  return size_bytes > kQuotaBytes ? CUDA_ERROR_OUT_OF_MEMORY : allocate.load()(block, size_bytes);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (std::string_view(name) != "cuMemAlloc_v2") return gpu::LibcDlsym()(handle, name);
  void* found = gpu::LibcDlsym()(handle, name);
  if (found == nullptr) return nullptr;
  allocate = reinterpret_cast<PFN_cuMemAlloc_v3020>(found);
  return reinterpret_cast<void*>(&AllocateWithinQuota);
}
