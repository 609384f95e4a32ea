// What allocations really cost the card.

#include "scenarios.h"

namespace gpu {
namespace {

// Of the whole card, so other processes can disturb it.
int64_t CostOf(const Gpu& gpu, const std::function<void()>& work) {
  size_t before_bytes = 0;
  size_t after_bytes = 0;
  size_t total_bytes = 0;
  Expect(gpu.cuMemGetInfo(&before_bytes, &total_bytes));
  work();
  Expect(gpu.cuMemGetInfo(&after_bytes, &total_bytes));
  return before_bytes - after_bytes;
}

}  // namespace

void Granularity(const Gpu& gpu, Tally& /*tally*/) {
  std::map<std::string, int64_t> bytes;
  CUdeviceptr block = 0;
  bytes["first 1 B block"] = CostOf(gpu, [&] { Expect(gpu.cuMemAlloc(&block, 1)); });
  bytes["second 1 B block"] = CostOf(gpu, [&] { Expect(gpu.cuMemAlloc(&block, 1)); });
  bytes["2 MiB + 1 B block"] = CostOf(gpu, [&] { Expect(gpu.cuMemAlloc(&block, 2 * kMiB + 1)); });

  const CUDA_ARRAY_DESCRIPTOR shape = {2049, 1024, CU_AD_FORMAT_FLOAT, 2};
  CUarray array = nullptr;
  bytes["array of 16 MiB + 8 KiB"] =
      CostOf(gpu, [&] { Expect(gpu.cuArrayCreate(&array, &shape)); });

  size_t size_bytes = 0;
  Expect(gpu.cuMemAllocPitch(&block, &size_bytes, 4, 1, 4));
  bytes["pitch"] = size_bytes;
  const CUmemAllocationProp properties = OnTheDevice();
  Expect(gpu.cuMemGetAllocationGranularity(&size_bytes, &properties,
                                           CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  bytes["cuMemCreate unit"] = size_bytes;

  CUmemoryPool pool = gpu.NewPool();
  Expect(gpu.cuMemAllocFromPoolAsync(&block, 1, pool, gpu.NewStream()));
  bytes["pool used for 1 B"] = gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
  bytes["pool reserved for 1 B"] = gpu.PoolBytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  std::cout << AsJson(bytes) << "\n";
}

void StaticMemory(const Gpu& gpu, Tally& /*tally*/) {
  // The driver compiles this itself.
  constexpr char kModule[] = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .global .align 4 .b8 table[8388608];
)";
  CUmodule module = nullptr;
  CUdeviceptr address = 0;
  size_t size_bytes = 0;
  // A device is in the report only once it has been used.
  Expect(gpu.cuMemAlloc(&address, 1));
  Expect(gpu.cuModuleLoadData(&module, kModule));
  Expect(gpu.cuModuleGetGlobal(&address, &size_bytes, module, "table"));
  std::cout << AsJson({{"size_bytes", size_bytes}}) << "\n";
}

}  // namespace gpu
