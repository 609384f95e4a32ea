#include <map>
#include <string>

#include "driver.h"
#include "require.h"
#include "scenarios.h"

int main(int argc, char** argv) {
  namespace programs = cuda_programs;
  const std::map<std::string, void (*)(const programs::Driver&, const std::string&)> scenarios = {
      {"every_kind", programs::EveryKind},
      {"failing_calls", programs::FailingCalls},
      {"teardown", programs::Teardown},
      {"reused_context_handle", programs::ReusedContextHandle},
      {"beside_a_host_mapping", programs::BesideAHostMapping},
      {"legacy", programs::Legacy},
      {"freed_in_stream_order", programs::FreedInStreamOrder},
      {"pool_lifecycle", programs::PoolLifecycle},
      {"pool_places", programs::PoolPlaces},
      {"managed_pool", programs::ManagedPool},
      {"own_high_water_marks", programs::OwnHighWaterMarks},
      {"mappings", programs::Mappings},
      {"tile_pool", programs::TilePool},
      {"captured_graphs", programs::CapturedGraphs},
      {"built_graphs", programs::BuiltGraphs},
      {"calls_beside_a_capture", programs::CallsBesideACapture},
      {"instantiated_again", programs::InstantiatedAgain},
      {"child_graphs", programs::ChildGraphs},
      {"parallel_branches", programs::ParallelBranches},
      {"arrays", programs::Arrays},
      {"imports", programs::Imports},
      {"survivors", programs::Survivors},
      {"out_of_memory", programs::OutOfMemory},
      {"random", programs::Random},
      {"concurrent", programs::Concurrent},
  };
  programs::Require(argc >= 3 && scenarios.contains(argv[2]), "usage: ROUTE SCENARIO [ARGUMENT]");
  const auto cuda = programs::OpenDriver(argv[1]);
  programs::Require(cuda.has_value(), std::string("no route is called ") + argv[1]);

  CUdeviceptr pointer = 0;
  programs::Expect(cuda->cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_NOT_INITIALIZED);
  programs::Expect(cuda->cuInit(0));
  scenarios.at(argv[2])(*cuda, argc > 3 ? argv[3] : "");
}
