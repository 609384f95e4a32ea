#include "scenarios.h"
#include "step.h"

namespace cuda_programs {

// What is exported is allocated before the first step, so no step may change anything.
void Imports(const Driver& cuda, const std::string& /*unused*/) {
  UsePrimaryContext(cuda, 0);
  const CUdeviceptr plain = AllocateDevice(cuda, 1'000);
  const Physical physical = CreatePhysical(cuda, 2 * kMiB, PhysicalAt(OnDevice(0), kShareable));
  CUmemoryPool pool = CreatePool(cuda, PoolAt(OnDevice(0), kShareable));
  const CUdeviceptr pooled = AllocateFrom(cuda, pool, 200);
  {
    const Step step(cuda.ledger, "ipc");
    CUipcMemHandle handle{};
    Expect(cuda.cuIpcGetMemHandle(&handle, plain));
    for (const auto open : {cuda.cuIpcOpenMemHandle, cuda.cuIpcOpenMemHandle_v2}) {
      CUdeviceptr opened = 0;
      Expect(open(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
      Expect(cuda.cuIpcCloseMemHandle(opened));
    }
  }
  {
    const Step step(cuda.ledger, "handle");
    const CUdeviceptr base = ReserveAddresses(cuda, 2 * kMiB);
    const Physical imported = ExportAndImport(cuda, physical);
    Map(cuda, base, 2 * kMiB, imported);
    Expect(cuda.cuMemRelease(imported));
    Expect(cuda.cuMemRelease(RetainPhysical(cuda, base)));
    Expect(cuda.cuMemUnmap(base, 2 * kMiB));
  }
  {
    const Step step(cuda.ledger, "pool");
    CUmemoryPool imported = ExportAndImport(cuda, pool);
    Expect(cuda.cuMemFreeAsync(ExportAndImport(cuda, pooled, imported), nullptr));
    Expect(cuda.cuMemFree_v2(ExportAndImport(cuda, pooled, imported)));
    Expect(cuda.cuCtxSynchronize());
    Expect(cuda.cuMemPoolDestroy(imported));
  }
}

}  // namespace cuda_programs
