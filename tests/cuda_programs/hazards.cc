// usage: hazards fork|constructor PLUGIN
//
// Driver calls that meet the loader's locks. An alarm ends whichever process hangs.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string_view>
#include <thread>

#include "calls.h"
#include "require.h"

namespace {

using cuda_programs::Expect;
using cuda_programs::OnDevice;
using cuda_programs::PhysicalAt;
using cuda_programs::Require;

constexpr unsigned kPatienceSeconds = 20;

CUcontext context;
std::atomic<bool> allocate_in_constructor, in_constructor, done;

void ForkWhileAllocating(const char* plugin) {
  std::thread allocator([] {
    const CUmemAllocationProp properties = PhysicalAt(OnDevice(0));
    for (CUmemGenericAllocationHandle handle = 0; !done;) {
      Expect(cuMemCreate(&handle, 2 << 20, &properties, 0));
      cuMemRelease(handle);
    }
  });
  for (int i = 0; i < 300; ++i) {
    if (fork() == 0) {
      alarm(kPatienceSeconds);
      _exit(dlopen(plugin, RTLD_NOW) != nullptr ? 0 : 1);
    }
    int status = 0;
    Require(wait(&status) > 0 && status == 0, "a child hung or could not load the plugin");
  }
  done = true;
  allocator.join();
}

// The default pool's first block is the first that truepeak has to ask the driver about.
void AllocateDuringAConstructor(const char* plugin) {
  alarm(kPatienceSeconds);
  CUmemoryPool pool = nullptr;
  CUdeviceptr block = 0;
  Expect(cuDeviceGetDefaultMemPool(&pool, 0));
  Expect(cuMemAllocFromPoolAsync(&block, 4096, pool, nullptr));
  Expect(cuMemAlloc_v2(&block, 4096));
  const auto allocate = reinterpret_cast<decltype(&cuMemAllocAsync)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAllocAsync"));
  allocate_in_constructor = true;
  std::thread loader(
      [&] { Require(dlopen(plugin, RTLD_NOW) != nullptr, "the plugin did not load"); });
  while (!in_constructor) std::this_thread::yield();
  Expect(allocate(&block, 4096, nullptr));
  loader.join();
}

}  // namespace

extern "C" void InConstructor() {
  if (!allocate_in_constructor) return;
  in_constructor = true;
  usleep(200'000);
  CUdeviceptr block = 0;
  Expect(cuCtxSetCurrent(context));
  Expect(cuMemAlloc_v2(&block, 4096));
}

int main(int argc, char** argv) {
  Require(argc == 3, "usage: hazards fork|constructor PLUGIN");
  Expect(cuInit(0));
  Expect(cuDevicePrimaryCtxRetain(&context, 0));
  cuCtxSetCurrent(context);
  std::string_view(argv[1]) == "fork" ? ForkWhileAllocating(argv[2])
                                      : AllocateDuringAConstructor(argv[2]);
  std::puts("done");
}
