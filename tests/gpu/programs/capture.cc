// What may be done while a stream is being captured in the strictest mode. Each trial's figure is
// the call's result, or if that is success the result of ending the capture.

#include <truepeak.h>

#include "scenarios.h"

namespace gpu {
namespace {

class Trials {
 public:
  explicit Trials(const Gpu& gpu) : gpu_(gpu) {}

  using Call = std::function<CUresult(CUstream captured)>;

  void Try(const std::string& name, CUstreamCaptureMode thread_mode, const Call& call) {
    CUstream stream = gpu_.NewStream();
    Expect(gpu_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUstreamCaptureMode mode = thread_mode;
    Expect(gpu_.cuThreadExchangeStreamCaptureMode(&mode));
    const CUresult result = call(stream);
    Expect(gpu_.cuThreadExchangeStreamCaptureMode(&mode));
    if (mode != thread_mode) Fail(name + " changed the thread's capture mode");
    CUgraph graph = nullptr;
    const CUresult end = gpu_.cuStreamEndCapture(stream, &graph);
    const char* suffix = thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED ? " (relaxed)" : "";
    results_[name + suffix] = result != CUDA_SUCCESS ? result : end;
  }

  void TryInBothModes(const std::string& name, const Call& call) {
    Try(name, CU_STREAM_CAPTURE_MODE_GLOBAL, call);
    Try(name, CU_STREAM_CAPTURE_MODE_RELAXED, call);
  }

  void Print() const { std::cout << AsJson(results_) << "\n"; }

 private:
  const Gpu& gpu_;
  std::map<std::string, int64_t> results_;
};

}  // namespace

// The calls that the hooks make on their own account.
void QueriesDuringCapture(const Gpu& gpu, Tally& /*tally*/) {
  CUmemoryPool pool = gpu.NewPool();
  CUdeviceptr block = 0;
  Expect(gpu.cuMemAllocFromPoolAsync(&block, kMiB, pool, gpu.NewStream()));
  cuuint64_t answer = 0;

  Trials trials(gpu);
  trials.TryInBothModes("cuStreamIsCapturing", [&](CUstream captured) {
    CUstreamCaptureStatus status{};
    return gpu.cuStreamIsCapturing(captured, &status);
  });
  trials.TryInBothModes("cuPointerGetAttributes", [&](CUstream) {
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
    void* place = &answer;
    return gpu.cuPointerGetAttributes(1, &attribute, &place, block);
  });
  trials.TryInBothModes("cuMemPoolGetAttribute", [&](CUstream) {
    return gpu.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &answer);
  });
  trials.TryInBothModes("cuDeviceGetGraphMemAttribute", [&](CUstream) {
    return gpu.cuDeviceGetGraphMemAttribute(gpu.device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                            &answer);
  });
  trials.Print();
}

// Hooked calls. The driver refuses some of them; a recording must not change which.
void WorkDuringCapture(const Gpu& gpu, Tally& /*tally*/) {
  CUstream other = gpu.NewStream();
  CUmemoryPool pool = gpu.NewPool();
  CUdeviceptr block = 0;
  Expect(gpu.cuMemAllocFromPoolAsync(&block, kMiB, pool, other));
  const auto allocate_and_free = [&](CUstream stream) {
    const CUresult result = gpu.cuMemAllocAsync(&block, kMiB, stream);
    return result != CUDA_SUCCESS ? result : gpu.cuMemFreeAsync(block, stream);
  };
  CUgraphExec graph = gpu.NewGraph(other, [&] { Expect(allocate_and_free(other)); });

  Trials trials(gpu);
  trials.TryInBothModes("captured cuMemAllocAsync", allocate_and_free);
  trials.TryInBothModes("cuMemAllocAsync", [&](CUstream) { return allocate_and_free(other); });
  trials.TryInBothModes("cuMemAlloc", [&](CUstream) { return gpu.cuMemAlloc(&block, kMiB); });
  trials.TryInBothModes("cuMemPoolTrimTo", [&](CUstream) { return gpu.cuMemPoolTrimTo(pool, 0); });
  trials.TryInBothModes("cuGraphLaunch", [&](CUstream) { return gpu.cuGraphLaunch(graph, other); });
  trials.TryInBothModes("cuStreamSynchronize",
                        [&](CUstream) { return gpu.cuStreamSynchronize(other); });
  trials.TryInBothModes("cuMemCreate", [&](CUstream) {
    const CUmemAllocationProp properties = OnTheDevice();
    CUmemGenericAllocationHandle handle = 0;
    return gpu.cuMemCreate(&handle, 2 * kMiB, &properties, 0);
  });
  // A marker takes samples.
  trials.TryInBothModes("a step", [&](CUstream) {
    truepeak_step_begin("captured");
    truepeak_step_end();
    return CUDA_SUCCESS;
  });
  trials.Print();
}

}  // namespace gpu
