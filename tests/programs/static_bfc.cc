// Stands in for tensorflow_model_server: an executable with a BFC allocator inside, which it does
// not export. It takes 64 MiB from the driver, and hands out 4 and then 16 MiB of that.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <map>

namespace tsl {

struct AllocationAttributes {};

class BFCAllocator {
 public:
  explicit BFCAllocator(char* slab) : next_(slab) {}
  virtual ~BFCAllocator() = default;
  virtual void* AllocateRaw(size_t alignment, size_t size_bytes, const AllocationAttributes&);
  virtual void DeallocateRaw(void* block);
  virtual size_t AllocatedSize(const void* block) const;

 private:
  char* next_;
  std::map<const void*, size_t> sizes_;
};

void* BFCAllocator::AllocateRaw(size_t /*alignment*/, size_t size_bytes,
                                const AllocationAttributes& /*attributes*/) {
  sizes_[next_] = size_bytes;
  return (next_ += size_bytes) - size_bytes;
}

void BFCAllocator::DeallocateRaw(void* block) { sizes_.erase(block); }

size_t BFCAllocator::AllocatedSize(const void* block) const { return sizes_.at(block); }

}  // namespace tsl

int main() {
  constexpr size_t kMiB = 1 << 20;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [&](const char* name, auto... arguments) {
    return reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, name))(arguments...);
  };
  void* context = nullptr;
  char* slab = nullptr;
  if (call("cuInit", 0) != 0 || call("cuDevicePrimaryCtxRetain", &context, 0) != 0 ||
      call("cuCtxSetCurrent", context) != 0 || call("cuMemAlloc_v2", &slab, 64 * kMiB) != 0) {
    return 1;
  }
  tsl::BFCAllocator allocator(slab);
  tsl::BFCAllocator* volatile through_the_vtable = &allocator;
  through_the_vtable->AllocateRaw(256, 4 * kMiB, {});
  through_the_vtable->DeallocateRaw(through_the_vtable->AllocateRaw(256, 16 * kMiB, {}));
}
