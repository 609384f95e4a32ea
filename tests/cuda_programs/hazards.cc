// usage: hazards fork|constructor PLUGIN
//
// Driver calls that meet the loader's locks. An alarm ends whichever process hangs.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

constexpr unsigned kPatienceSeconds = 20;

CUcontext context;
std::atomic<bool> allocate_in_constructor, in_constructor, done;

void Check(bool condition) {
  if (!condition) std::abort();
}

void ForkWhileAllocating(const char* plugin) {
  std::thread allocator([] {
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    for (CUmemGenericAllocationHandle handle = 0; !done;) {
      Check(cuMemCreate(&handle, 2 << 20, &properties, 0) == CUDA_SUCCESS);
      cuMemRelease(handle);
    }
  });
  for (int i = 0; i < 300; ++i) {
    if (fork() == 0) {
      alarm(kPatienceSeconds);
      _exit(dlopen(plugin, RTLD_NOW) != nullptr ? 0 : 1);
    }
    int status = 0;
    Check(wait(&status) > 0 && status == 0);
  }
  done = true;
  allocator.join();
}

// The default pool's first block is the first that truepeak has to ask the driver about.
void AllocateDuringAConstructor(const char* plugin) {
  alarm(kPatienceSeconds);
  CUmemoryPool pool = nullptr;
  CUdeviceptr block = 0;
  Check(cuDeviceGetDefaultMemPool(&pool, 0) == CUDA_SUCCESS);
  Check(cuMemAllocFromPoolAsync(&block, 4096, pool, nullptr) == CUDA_SUCCESS);
  Check(cuMemAlloc_v2(&block, 4096) == CUDA_SUCCESS);
  const auto allocate = reinterpret_cast<decltype(&cuMemAllocAsync)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAllocAsync"));
  allocate_in_constructor = true;
  std::thread loader([&] { Check(dlopen(plugin, RTLD_NOW) != nullptr); });
  while (!in_constructor) std::this_thread::yield();
  Check(allocate(&block, 4096, nullptr) == CUDA_SUCCESS);
  loader.join();
}

}  // namespace

extern "C" void InConstructor() {
  if (!allocate_in_constructor) return;
  in_constructor = true;
  usleep(200'000);
  CUdeviceptr block = 0;
  Check(cuCtxSetCurrent(context) == CUDA_SUCCESS && cuMemAlloc_v2(&block, 4096) == CUDA_SUCCESS);
}

int main(int argc, char** argv) {
  Check(argc == 3 && cuInit(0) == CUDA_SUCCESS);
  Check(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
  cuCtxSetCurrent(context);
  std::string_view(argv[1]) == "fork" ? ForkWhileAllocating(argv[2])
                                      : AllocateDuringAConstructor(argv[2]);
  std::puts("done");
}
