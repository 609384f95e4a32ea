#include "graph_builder.h"
#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

// Each capture forbids unsafe calls, so a hook that makes one fails the program.
void CapturedGraphs(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  CUstream stream = CreateStream(cuda);
  CUstream side = CreateStream(cuda);
  CUevent event = CreateEvent(cuda);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  CUdeviceptr kept = 0;
  {
    const Step step(cuda.ledger, "capture");
    Expect(cuda.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    WaitForStream(cuda, side, stream, event);
    const CUdeviceptr forked = AllocateAsync(cuda, 40 * kMiB, side);
    kept = AllocateAsync(cuda, 1'000, stream);
    WaitForStream(cuda, stream, side, event);
    Expect(cuda.cuMemFreeAsync(forked, stream));
    const CUdeviceptr again = AllocateFrom(cuda, DefaultPool(cuda, 0), 30 * kMiB, stream);
    Require(again == forked, "the address was not reused");
    Expect(cuda.cuMemFreeAsync(again, stream));
    graph = EndCapture(cuda, stream);
    executable = Instantiate(cuda, graph);
  }
  {
    const Step step(cuda.ledger, "launch");
    Expect(cuda.cuGraphLaunch(executable, stream));
  }
  {
    const Step step(cuda.ledger, "refused_relaunch");
    Expect(cuda.cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_VALUE);
  }
  {
    const Step step(cuda.ledger, "relaunch_of_destroyed_graph");
    Expect(cuda.cuGraphDestroy(graph));
    Expect(cuda.cuMemFreeAsync(kept, stream));
    Expect(cuda.cuGraphLaunch_ptsz(executable, nullptr));
  }
  {
    const Step step(cuda.ledger, "destroy");
    Expect(cuda.cuGraphExecDestroy(executable));
    Expect(cuda.cuCtxSynchronize());
  }
  {
    const Step step(cuda.ledger, "trim");
    Expect(cuda.cuDeviceGraphMemTrim(0));
  }
  {
    const Step step(cuda.ledger, "free_and_trim");
    Expect(cuda.cuMemFree_v2(kept));
    Expect(cuda.cuDeviceGraphMemTrim(0));
  }
  {
    const Step step(cuda.ledger, "per_thread_capture");
    Expect(cuda.cuStreamBeginCapture_v2_ptsz(nullptr, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    Expect(cuda.cuMemAllocAsync_ptsz(&kept, 500, nullptr));
    Expect(cuda.cuMemFreeAsync(kept, CU_STREAM_PER_THREAD));
    Expect(cuda.cuStreamEndCapture_ptsz(nullptr, &graph));
  }
  // As PyTorch's allocator does when it needs a new segment during a capture.
  {
    const Step step(cuda.ledger, "real_allocations_during_capture");
    Expect(cuda.cuStreamBeginCapture(stream));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    Expect(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    AllocateDevice(cuda, 70);
    AllocateAsync(cuda, 8, side);
    Expect(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    Require(mode == CU_STREAM_CAPTURE_MODE_RELAXED, "the thread's capture mode was changed");
    EndCapture(cuda, stream);
  }
  {
    const Step step(cuda.ledger, "invalidated_capture");
    Expect(cuda.cuStreamBeginCapture(stream));
    AllocateAsync(cuda, 900, stream);
    Expect(cuda.cuMemAlloc_v2(&kept, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    Expect(cuda.cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    AllocateAsync(cuda, 2, stream);
  }
}

void BuiltGraphs(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  // The nodes are made in one order and run in another: 20 is live by the time 300 is.
  GraphBuilder builder(cuda);
  builder.Free(builder.Allocate(300, /*device=*/1));
  builder.StartBranch();
  const CUdeviceptr kept = builder.Allocate(20, /*device=*/1);
  builder.PutLastNodeFirst();
  CUgraphExec executable = Instantiate(cuda, builder.Graph(), kAutoFree);
  {
    const Step step(cuda.ledger, "upload");
    Expect(cuda.cuGraphUpload(executable, nullptr));
  }
  {
    const Step step(cuda.ledger, "launch");
    Expect(cuda.cuGraphLaunch(executable, nullptr));
  }
  {
    const Step step(cuda.ledger, "auto_free");
    Expect(cuda.cuGraphLaunch(executable, nullptr));
  }
  {
    const Step step(cuda.ledger, "freed_by_another_graph");
    GraphBuilder other(cuda);
    other.Free(kept);
    Expect(cuda.cuGraphLaunch(Instantiate(cuda, other.Graph()), nullptr));
  }
  {
    const Step step(cuda.ledger, "changed_after_instantiation");
    builder.Allocate(5'000, /*device=*/1);
    Expect(cuda.cuGraphLaunch(executable, nullptr));
  }
  {
    const Step step(cuda.ledger, "uploaded_at_instantiation");
    GraphBuilder large(cuda);
    large.Allocate(40 * kMiB, /*device=*/1);
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
    parameters.flags = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    Expect(cuda.cuGraphInstantiateWithParams(&executable, large.Graph(), &parameters));
  }
}

void ChildGraph(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  GraphBuilder child(cuda);
  child.Free(child.Allocate(600));
  GraphBuilder parent(cuda);
  const CUdeviceptr around = parent.Allocate(70);
  parent.MoveIn(child.Graph());
  parent.Free(around);
  const Step step(cuda.ledger, "launch");
  Expect(cuda.cuGraphLaunch(Instantiate(cuda, parent.Graph()), nullptr));
}

}  // namespace cuda_programs
