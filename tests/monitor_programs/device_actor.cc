// usage: device_actor WORD...
// Does to the simulated driver what the words say; see Commands(). It links to neither NVML nor
// CUPTI, so that truepeak has to find them.

#include <cuda.h>
#include <cupti_activity.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <truepeak.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "cudasim_waits.h"
#include "cupti/controls.h"

namespace {

void Check(int status, int line = __builtin_LINE()) {
  if (status == 0) return;
  std::fprintf(stderr, "device_actor.cc:%d: status %d\n", line, status);
  std::_Exit(1);
}

#define CUPTI(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcupti.so.13", RTLD_NOW), #name))

char** next_word = nullptr;
CUdevice device = 0;
CUcontext context = nullptr;
std::vector<CUdeviceptr> blocks;

size_t Number() { return std::stoull(*next_word++); }

void UseDevice() {
  Check(cuInit(0));
  Check(cuDeviceGet(&device, static_cast<int>(Number())));
  Check(cuDevicePrimaryCtxRetain(&context, device));
  Check(cuCtxSetCurrent(context));
}

void Churn(size_t count, size_t size_bytes) {
  Check(cuCtxSetCurrent(context));
  for (CUdeviceptr block = 0; count > 0; --count) {
    Check(cuMemAlloc_v2(&block, size_bytes));
    Check(cuMemFree_v2(block));
  }
}

void ChurnInThreads() {
  const size_t count = Number();
  std::vector<std::jthread> threads;
  for (size_t mebibytes = 1; mebibytes <= 4; ++mebibytes) {
    threads.emplace_back(Churn, count, mebibytes << 20);
  }
}

// Heap blocks whose sizes take 15 bits each in a trace, however well their times compress.
void Scatter() {
  for (size_t count = Number(); count > 0; --count) {
    void* volatile block = std::malloc(1 + (lrand48() >> 16));
    std::free(block);
  }
}

void AllocateBehindTheHooks() {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  const auto real_dlsym = reinterpret_cast<decltype(&dlsym)>(dlvsym(libc, "dlsym", "GLIBC_2.2.5"));
  void* allocate = real_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
  Check(reinterpret_cast<decltype(&cuMemAlloc_v2)>(allocate)(&blocks.emplace_back(), Number()));
}

void CreatePhysical() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  CUmemGenericAllocationHandle handle = 0;
  Check(cuMemCreate(&handle, Number(), &properties, 0));
}

void LaunchGraphTwice() {
  CUstream stream = nullptr;
  CUdeviceptr block = 0;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  Check(cuStreamCreate(&stream, 0));
  Check(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  Check(cuMemAllocAsync(&block, Number(), stream));
  Check(cuMemFreeAsync(block, stream));
  Check(cuStreamEndCapture(stream, &graph));
  Check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  Check(cuGraphLaunch(executable, stream));
  Check(cuGraphLaunch(executable, stream));
}

void StepInACapture() {
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  Check(cuStreamCreate(&stream, 0));
  Check(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  truepeak_step_begin("captured");
  Check(cuMemAlloc_v2(&blocks.emplace_back(), 1 << 20));
  truepeak_step_end();
  Check(cuStreamEndCapture(stream, &graph));
}

// As NCCL does for each communicator: pools that keep their memory, with a block in each.
void MakePoolsThatKeep() {
  for (size_t count = Number(); count > 0; --count) {
    CUmemPoolProps properties = {};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemoryPool pool = nullptr;
    cuuint64_t threshold = UINT64_MAX;
    CUdeviceptr block = 0;
    Check(cuMemPoolCreate(&pool, &properties));
    Check(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    Check(cuMemAllocFromPoolAsync(&block, 1, pool, nullptr));
  }
}

// Registered before NVML is loaded, it runs after NVML's exit handlers, as static destructors do.
void ChurnAtExit() {
  std::atexit([] {
    std::puts("exiting");
    Churn(3, 1 << 20);
  });
}

// Like a data loader's worker.
void ForkAWorker() {
  if (fork() == 0) {
    truepeak_step_begin("worker");
    truepeak_step_end();
    std::exit(0);
  }
  int status = 1;
  wait(&status);
  Check(status);
}

void Subscribe() {
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult status = CUPTI(cuptiSubscribe)(&subscriber, nullptr, nullptr);
  std::puts(status == CUPTI_SUCCESS ? "subscribed" : "refused");
}

// Like a profiler that does not subscribe first.
void TakeCuptiOver() {
  const auto request = [](uint8_t** buffer, size_t* size_bytes, size_t* most_records) {
    *size_bytes = 1 << 16;
    *buffer = static_cast<uint8_t*>(std::malloc(*size_bytes));
    *most_records = 0;
  };
  const auto complete = [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) {
    std::free(buffer);
  };
  Check(CUPTI(cuptiActivityRegisterCallbacks)(request, complete));
}

void ListLoadedTools() {
  for (const char* name : {"libnvidia-ml.so.1", "libcupti.so.13"}) {
    if (dlopen(name, RTLD_NOW | RTLD_NOLOAD) != nullptr) std::puts(name);
  }
  if (dlsym(RTLD_DEFAULT, "nvmlInit_v2") || dlsym(RTLD_DEFAULT, "cuptiSubscribe")) {
    std::puts("global");
  }
}

std::map<std::string, std::function<void()>> Commands() {
  const auto added = [] { return &blocks.emplace_back(); };
  return {
      {"begin", [] { truepeak_step_begin("train"); }},
      {"end", [] { truepeak_step_end(); }},
      {"device", UseDevice},
      {"reset", [] { Check(cuDevicePrimaryCtxReset_v2(device)); }},
      {"sync", [] { Check(cuCtxSynchronize()); }},
      {"alloc", [=] { Check(cuMemAlloc_v2(added(), Number())); }},
      {"async", [=] { Check(cuMemAllocAsync(added(), Number(), nullptr)); }},
      {"managed", [=] { Check(cuMemAllocManaged(added(), Number(), CU_MEM_ATTACH_GLOBAL)); }},
      {"pinned", [=] { Check(cuMemAllocHost_v2(reinterpret_cast<void**>(added()), Number())); }},
      {"physical", CreatePhysical},
      {"graph", LaunchGraphTwice},
      {"captured_step", StepInACapture},
      {"pools", MakePoolsThatKeep},
      {"pool_queries", [] { std::puts(std::to_string(cudasim_pool_query_count()).c_str()); }},
      {"churn_at_exit", ChurnAtExit},
      {"say", [] { std::puts(*next_word++); }},
      {"hidden", AllocateBehindTheHooks},
      {"free", [] { Check(cuMemFree_v2(blocks.at(Number()))); }},
      {"churn", [] { Churn(Number(), 1 << 20); }},
      {"scatter", Scatter},
      {"threads", ChurnInThreads},
      {"variable",
       [] {
         CUPTI(cudasim_cupti_load_variable)
         (device, 4096, Number());
       }},
      {"unload",
       [] {
         CUPTI(cudasim_cupti_unload_variable)
         (device, 4096, Number());
       }},
      {"subscribe", Subscribe},
      {"take_over", TakeCuptiOver},
      {"dlopen", [] { Check(dlopen(*next_word++, RTLD_NOW) == nullptr); }},
      {"loaded", ListLoadedTools},
      {"fork", ForkAWorker},
      {"_exit", [] { _exit(0); }},
  };
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const auto commands = Commands();
  blocks.reserve(100);
  for (next_word = argv + 1; *next_word != nullptr;) commands.at (*next_word++)();
}
