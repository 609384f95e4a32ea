#include <thread>

#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

void Mappings(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const auto create = [&](std::size_t size_bytes) {
    return CreatePhysical(cuda, size_bytes, PhysicalAt(OnDevice(0)));
  };
  CUdeviceptr base = 0;
  {
    const Step step(cuda.ledger, "reserve");
    base = ReserveAddresses(cuda, 4'096 * kMiB);
  }
  {
    const Step step(cuda.ledger, "never_mapped");
    Expect(cuda.cuMemRelease(create(2 * kMiB)));
  }

  Physical handle = create(4 * kMiB);
  {
    const Step step(cuda.ledger, "mapped_twice");
    Map(cuda, base, 4 * kMiB, handle);
    Map(cuda, base + 8 * kMiB, 4 * kMiB, handle);
    Expect(cuda.cuMemUnmap(base + 8 * kMiB, 4 * kMiB));
  }
  // NCCL keeps only the pointer, and frees by retain, release, unmap, release.
  {
    const Step step(cuda.ledger, "nccl_before_the_last_release");
    handle = RetainPhysical(cuda, base + 100);
    Expect(cuda.cuMemRelease(handle));
    Expect(cuda.cuMemUnmap(base, 4 * kMiB));
  }
  {
    const Step step(cuda.ledger, "nccl_last_release");
    Expect(cuda.cuMemRelease(handle));
  }

  {
    const Step step(cuda.ledger, "released_while_mapped");
    for (const std::size_t offset : {0 * kMiB, 6 * kMiB, 12 * kMiB}) {
      handle = create(6 * kMiB);
      Map(cuda, base + offset, 6 * kMiB, handle);
      Expect(cuda.cuMemRelease(handle));
    }
  }
  {
    const Step step(cuda.ledger, "refused");
    Expect(cuda.cuMemUnmap(base, 2 * kMiB), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemUnmap(base, 20 * kMiB), CUDA_ERROR_INVALID_VALUE);
    Expect(cuda.cuMemFree_v2(base), CUDA_ERROR_INVALID_VALUE);
  }
  {
    const Step step(cuda.ledger, "one_unmap_frees_two");
    Expect(cuda.cuMemUnmap(base, 12 * kMiB));
  }
  {
    const Step step(cuda.ledger, "retained_after_the_last_release");
    handle = RetainPhysical(cuda, base + 12 * kMiB);
    Expect(cuda.cuMemUnmap(base + 12 * kMiB, 6 * kMiB));
    Expect(cuda.cuMemAddressFree(base, 4'096 * kMiB));
  }
  {
    const Step step(cuda.ledger, "released_again");
    Expect(cuda.cuMemRelease(handle));
  }

  {
    const Step step(cuda.ledger, "elsewhere");
    CreatePhysical(cuda, 2 * kMiB, PhysicalAt(OnDevice(1)));
    CreatePhysical(cuda, 4 * kMiB, PhysicalAt(kOnHost));
    // With no current context.
    std::jthread([&] {
      Expect(cuda.cuMemRelease(CreatePhysical(cuda, 8 * kMiB, PhysicalAt(OnDevice(1)))));
      Expect(cuda.cuMemRelease(CreatePhysical(cuda, 16 * kMiB, PhysicalAt(kOnNumaNode))));
    });
  }
}

void TilePool(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  CUmemAllocationProp properties = PhysicalAt(OnDevice(0));
  properties.allocFlags.usage = CU_MEM_CREATE_USAGE_TILE_POOL;
  const Step step(cuda.ledger, "tile_pool");
  CreatePhysical(cuda, 2 * kMiB, properties);
}

}  // namespace cuda_programs
