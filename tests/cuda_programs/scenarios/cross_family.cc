#include "graph_builder.h"
#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

// The argument is "destroy" for a created context, or "reset" or "release" for the primary one.
void Survivors(const Driver& cuda, const std::string& ending) {
  UsePrimaryContext(cuda, 0);
  CUcontext context = ending == "destroy" ? PushNewContext(cuda, 1) : UsePrimaryContext(cuda, 1);
  AllocateDevice(cuda, 1);
  const CUDA_ARRAY3D_DESCRIPTOR shape = {20, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
  CUarray array = nullptr;
  CUmipmappedArray mipmap = nullptr;
  Expect(cuda.cuArray3DCreate_v2(&array, &shape));
  Expect(cuda.cuMipmappedArrayCreate(&mipmap, &shape, 2));

  const CUdeviceptr pooled = AllocateAsync(cuda, 300);
  GraphBuilder builder(cuda);
  const CUdeviceptr from_graph = builder.Allocate(4'000, /*device=*/1);
  Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph()), nullptr));
  const Physical physical = CreatePhysical(cuda, 2 * kMiB, PhysicalAt(OnDevice(1)));
  {
    const Step step(cuda.ledger, "teardown");
    if (ending == "destroy") {
      Expect(cuda.cuCtxDestroy_v2(context));
    } else {
      Expect(ending == "reset" ? cuda.cuDevicePrimaryCtxReset_v2(1)
                               : cuda.cuDevicePrimaryCtxRelease_v2(1));
    }
  }
  {
    const Step step(cuda.ledger, "freed_from_another_context");
    UsePrimaryContext(cuda, 0);
    Expect(cuda.cuMemFreeAsync(pooled, nullptr));
    Expect(cuda.cuMemFree_v2(from_graph));
    Expect(cuda.cuMemRelease(physical));
    Expect(cuda.cuMemPoolTrimTo(DefaultPool(cuda, 1), 0));
    Expect(cuda.cuDeviceGraphMemTrim(1));
  }
}

void OutOfMemory(const Driver& cuda, const std::string& /*unused*/) {
  constexpr CUresult kNoRoom = CUDA_ERROR_OUT_OF_MEMORY;
  constexpr std::size_t kGiB = 1'024 * kMiB;
  UsePrimaryContext(cuda, 1);
  CUstream of_device_1 = CreateStream(cuda);
  UsePrimaryContext(cuda, 0);
  CUdeviceptr pointer = AllocateDevice(cuda, 1'000);
  Expect(cuda.cuMemAlloc_v2(&pointer, kGiB), kNoRoom);
  {
    const Step step(cuda.ledger, "plain");
    // A mistake is not a lack of room.
    Expect(cuda.cuMemAlloc_v2(nullptr, 5), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemAlloc_v2(&pointer, kGiB + 1), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "managed");
    Expect(cuda.cuMemAllocManaged(&pointer, 2'000 * kGiB, CU_MEM_ATTACH_GLOBAL), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "pinned");
    void* host = nullptr;
    Expect(cuda.cuMemAllocHost_v2(&host, 3'000 * kGiB), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "pool");
    Expect(cuda.cuMemAllocAsync(&pointer, kGiB + 2, of_device_1), kNoRoom);
    Expect(cuda.cuMemAllocFromPoolAsync(&pointer, kGiB + 3, DefaultPool(cuda, 0), of_device_1),
           kNoRoom);
  }
  {
    const Step step(cuda.ledger, "physical");
    Physical handle = 0;
    const CUmemAllocationProp on_device = PhysicalAt(OnDevice(1));
    const CUmemAllocationProp on_host = PhysicalAt(kOnHost);
    Expect(cuda.cuMemCreate(&handle, 2 * kGiB, &on_device, 0), kNoRoom);
    Expect(cuda.cuMemCreate(&handle, 4'000 * kGiB, &on_host, 0), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "array");
    const CUDA_ARRAY3D_DESCRIPTOR shape = {16'384, 16'384, 0, CU_AD_FORMAT_FLOAT, 4, 0};
    CUarray array = nullptr;
    Expect(cuda.cuArray3DCreate_v2(&array, &shape), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "graph");
    GraphBuilder builder(cuda);
    builder.Allocate(3 * kGiB);
    Expect(cuda.cuGraphLaunch(Instantiate(cuda, builder.Graph()), nullptr), kNoRoom);
  }
  {
    const Step step(cuda.ledger, "upload");
    GraphBuilder builder(cuda);
    builder.Allocate(5 * kGiB, /*device=*/1);
    Expect(cuda.cuGraphUpload(Instantiate(cuda, builder.Graph()), nullptr), kNoRoom);
  }
}

}  // namespace cuda_programs
