#include <thread>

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

// The hooks of all these calls ask the driver about pools and devices.
void CallsBesideACapture(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  CUstream captured = CreateStream(cuda);
  CUstream side = CreateStream(cuda);
  const auto calls = [&] {
    CUmemoryPool pool = CreatePool(cuda, PoolAt(OnDevice(1)));
    Expect(cuda.cuMemFreeAsync(AllocateFrom(cuda, pool, 100, side), side));
    Expect(cuda.cuMemPoolDestroy(pool));
    CUdeviceptr refused = 0;
    Expect(cuda.cuMemAllocAsync(&refused, 2'048 * kMiB, side), CUDA_ERROR_OUT_OF_MEMORY);
    Expect(cuda.cuMemFreeAsync(AllocateAsync(cuda, 20, side), side));
    Expect(cuda.cuMemPoolTrimTo(DefaultPool(cuda, 0), 0));
    GraphBuilder builder(cuda);
    builder.Free(builder.Allocate(3));
    Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph()), side));
    Expect(cuda.cuDeviceGraphMemTrim(0));
    Expect(cuda.cuMemRelease(CreatePhysical(cuda, 2 * kMiB, PhysicalAt(OnDevice(0)))));
  };
  Expect(cuda.cuStreamBeginCapture_v2(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  {
    const Step step(cuda.ledger, "same_thread");
    calls();
  }
  {
    const Step step(cuda.ledger, "other_thread");
    std::jthread{calls};
  }
  CUdeviceptr refused = 0;
  Expect(cuda.cuMemAllocAsync(&refused, std::size_t{1} << 62, captured), CUDA_ERROR_OUT_OF_MEMORY);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  Expect(cuda.cuThreadExchangeStreamCaptureMode(&mode));
  Require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's capture mode was changed");
  EndCapture(cuda, captured);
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

void InstantiatedAgain(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  GraphBuilder builder(cuda);
  builder.Free(builder.Allocate(300));
  builder.Allocate(40'000);
  CUgraphExec first = Instantiate(cuda, builder.Graph());
  Expect(cuda.cuGraphLaunch(first, nullptr));
  Expect(cuda.cuGraphExecDestroy(first));
  // It may get the handle that the first one had.
  CUgraphExec empty = Instantiate(cuda, GraphBuilder(cuda).Graph());
  {
    const Step step(cuda.ledger, "without_memory");
    Expect(cuda.cuGraphLaunch(empty, nullptr));
  }
  {
    const Step step(cuda.ledger, "auto_free");
    Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph(), kAutoFree), nullptr));
  }
}

void ChildGraphs(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  GraphBuilder grandchild(cuda);
  grandchild.Free(grandchild.Allocate(5'000));
  GraphBuilder child(cuda);
  child.MoveIn(grandchild.Graph());
  child.Free(child.Allocate(600));
  child.Allocate(8);
  GraphBuilder without_memory(cuda);
  without_memory.AddEmpty();

  GraphBuilder parent(cuda);
  parent.Free(parent.Allocate(1'000));
  const CUdeviceptr around = parent.Allocate(70);
  parent.MoveIn(without_memory.Graph());
  parent.MoveIn(child.Graph());
  parent.Free(around);
  parent.Free(parent.Allocate(2'000));
  const Step step(cuda.ledger, "launch");
  Expect(cuda.cuGraphLaunch(Instantiate(cuda, parent.Graph()), nullptr));
}

void ParallelBranches(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  GraphBuilder builder(cuda);
  builder.Free(builder.Allocate(300));
  builder.StartBranch();
  builder.Free(builder.Allocate(20));
  const Step step(cuda.ledger, "launch");
  Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph()), nullptr));
}

}  // namespace cuda_programs
