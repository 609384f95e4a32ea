// Which blocks outlive their context, where NVIDIA's reference does not say. The driver is asked.

#include <array>

#include "scenarios.h"

namespace gpu {
namespace {

struct Block {
  CUdeviceptr address;
  const char* series;
  int64_t size_bytes;
};

bool DriverKnows(const Gpu& gpu, CUdeviceptr address) {
  // It answers 0 for an address that is not its own.
  unsigned memory_type = 0;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* place = &memory_type;
  Expect(gpu.cuPointerGetAttributes(1, &attribute, &place, address));
  return memory_type != 0;
}

}  // namespace

void ContextEnd(const Gpu& gpu, Tally& tally) {
  alignas(4096) static std::array<char, kMiB> registered;
  void* pinned = nullptr;
  Expect(gpu.cuMemHostRegister(registered.data(), kMiB, 0));
  Expect(gpu.cuMemHostAlloc(&pinned, 2 * kMiB, 0));

  CUstream stream = gpu.NewStream();
  CUdeviceptr of_a_pool = 0;
  CUdeviceptr of_a_graph = 0;
  Expect(gpu.cuMemAllocAsync(&of_a_pool, 4 * kMiB, stream));
  CUgraphExec graph =
      gpu.NewGraph(stream, [&] { Expect(gpu.cuMemAllocAsync(&of_a_graph, 8 * kMiB, stream)); });
  Expect(gpu.cuGraphLaunch(graph, stream));
  Expect(gpu.cuStreamSynchronize(stream));

  // The sizes are powers of two, so that a difference names its blocks.
  const Block blocks[] = {{reinterpret_cast<CUdeviceptr>(registered.data()), "host.pinned", kMiB},
                          {reinterpret_cast<CUdeviceptr>(pinned), "host.pinned", 2 * kMiB},
                          {of_a_pool, "cuda0.allocated", 4 * kMiB},
                          {of_a_graph, "cuda0.allocated", 8 * kMiB}};
  for (const Block& block : blocks) {
    if (!DriverKnows(gpu, block.address)) Fail("the driver does not know a block that is live");
    tally.Add(block.series, block.size_bytes);
  }
  tally.Step("reset", [&] {
    // No new context is made first: it could take the addresses of the blocks that have ended.
    Expect(gpu.cuDevicePrimaryCtxReset(gpu.device));
    Expect(gpu.cuCtxSetCurrent(nullptr));
    for (const Block& block : blocks) {
      if (!DriverKnows(gpu, block.address)) tally.Add(block.series, -block.size_bytes);
    }
  });
}

}  // namespace gpu
