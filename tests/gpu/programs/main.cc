// usage: PROGRAM ROUTE SCENARIO

#include "scenarios.h"

int main(int argc, char** argv) {
  std::map<std::string, gpu::Scenario> scenarios = {
      {"blocks", gpu::Blocks},
      {"virtual_memory", gpu::VirtualMemory},
      {"pools", gpu::Pools},
      {"graphs", gpu::Graphs},
      {"arrays", gpu::Arrays},
      {"reset", gpu::Reset},
      {"context_end", gpu::ContextEnd},
      {"over_quota", gpu::OverQuota},
      {"waiting_free", gpu::WaitingFree},
      {"granularity", gpu::Granularity},
      {"static_memory", gpu::StaticMemory},
      {"queries_during_capture", gpu::QueriesDuringCapture},
      {"work_during_capture", gpu::WorkDuringCapture},
  };
  scenarios.merge(gpu::OwnScenarios());
  if (argc != 3 || !scenarios.contains(argv[2])) gpu::Fail("usage: PROGRAM ROUTE SCENARIO");

  gpu::Gpu first{gpu::OpenDriver(argv[1])};
  CUcontext context = nullptr;
  gpu::Expect(first.cuInit(0));
  gpu::Expect(first.cuDeviceGet(&first.device, 0));
  gpu::Expect(first.cuDevicePrimaryCtxRetain(&context, first.device));
  gpu::Expect(first.cuCtxSetCurrent(context));
  gpu::Tally tally;
  scenarios.at(argv[2])(first, tally);
}
