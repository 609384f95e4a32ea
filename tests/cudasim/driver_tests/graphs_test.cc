#include <algorithm>
#include <array>
#include <vector>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

using Graphs = Driver;
using Nodes = std::vector<CUgraphNode>;

// Adds each node behind the one before.
struct Chain {
  Chain() { EXPECT_OK(cuGraphCreate(&graph, 0)); }

  CUdeviceptr Allocate(size_t size_bytes, CUdevice device = 0) {
    CUgraphNodeParams parameters{};
    parameters.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    parameters.alloc.poolProps = PoolProperties(OnDevice(device));
    parameters.alloc.bytesize = size_bytes;
    EXPECT_OK(Add(parameters));
    return parameters.alloc.dptr;
  }

  CUresult Free(CUdeviceptr pointer) {
    CUgraphNodeParams parameters{};
    parameters.type = CU_GRAPH_NODE_TYPE_MEM_FREE;
    parameters.free.dptr = pointer;
    return Add(parameters);
  }

  CUresult Add(CUgraphNodeParams& parameters) {
    CUgraphNode node = nullptr;
    const CUgraphNode* last = nodes.empty() ? nullptr : &nodes.back();
    const CUresult result =
        cuGraphAddNode(&node, graph, last, last != nullptr ? 1 : 0, &parameters);
    if (result == CUDA_SUCCESS) nodes.push_back(node);
    return result;
  }

  [[nodiscard]] CUgraphExec Instantiate(unsigned long long flags = 0) const {
    CUgraphExec executable = nullptr;
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, flags));
    return executable;
  }

  CUgraph graph = nullptr;
  Nodes nodes;
};

cuuint64_t Footprint(CUgraphMem_attribute attribute = CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) {
  cuuint64_t value = 0;
  EXPECT_OK(cuDeviceGetGraphMemAttribute(0, attribute, &value));
  return value;
}

TEST_F(Graphs, ThePeakSeesEachNodeOfALaunch) {
  Chain chain;
  const CUdeviceptr first = chain.Allocate(300);
  const CUdeviceptr second = chain.Allocate(20);
  ASSERT_OK(chain.Free(first));
  EXPECT_EQ(chain.Allocate(100), first);
  ASSERT_OK(chain.Free(second));
  ASSERT_OK(chain.Free(first));
  CUgraphExec executable = chain.Instantiate();
  EXPECT_EQ(Live(0), 0U);
  for (int launch = 0; launch < 2; ++launch) ASSERT_OK(cuGraphLaunch(executable, nullptr));
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated), (Usage{0, 320, 0}));
  EXPECT_EQ(cuMemFree_v2(second), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Graphs, DependenciesDecideTheOrderOfALaunch) {
  Chain chain;
  ASSERT_OK(chain.Free(chain.Allocate(300)));
  const Nodes first = chain.nodes;
  chain.nodes.clear();
  const CUdeviceptr kept = chain.Allocate(20);
  ASSERT_OK(cuGraphAddDependencies(chain.graph, &chain.nodes[0], &first[0], 1));
  ASSERT_OK(cuGraphLaunch(chain.Instantiate(), nullptr));
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated), (Usage{0, 320, 20}));
  ASSERT_OK(cuMemFree_v2(kept));
}

TEST_F(Graphs, DestroyingOrTrimmingFreesNoAllocation) {
  Chain chain;
  ASSERT_OK(chain.Free(chain.Allocate(3 * kChunk)));
  const CUdeviceptr kept = chain.Allocate(100);
  CUgraphExec executable = chain.Instantiate();
  ASSERT_OK(cuGraphDestroy(chain.graph));
  ASSERT_OK(cuGraphLaunch(executable, nullptr));
  ASSERT_OK(cuGraphExecDestroy(executable));
  ASSERT_OK(cuCtxSynchronize());
  EXPECT_EQ(Footprint(), 3 * kChunk);
  ASSERT_OK(cuDeviceGraphMemTrim(0));
  EXPECT_EQ(Footprint(), kChunk);
  EXPECT_GE(Footprint(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH), 3 * kChunk);
  EXPECT_EQ(Live(0, Kind::kUsed), 100U);

  Chain other;
  ASSERT_OK(other.Free(kept));
  ASSERT_OK(cuGraphLaunch(other.Instantiate(), nullptr));
  EXPECT_EQ(Live(0, Kind::kUsed), 0U);
}

TEST_F(Graphs, ARelaunchNeedsItsAllocationsFreed) {
  Chain chain;
  const CUdeviceptr kept = chain.Allocate(100, /*device=*/1);
  CUgraphExec executable = chain.Instantiate();
  ASSERT_OK(cuGraphLaunch(executable, nullptr));
  EXPECT_EQ(cuGraphLaunch(executable, nullptr), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuMemFreeAsync(kept, nullptr));
  ASSERT_OK(cuGraphLaunch(executable, nullptr));

  CUgraphExec second = nullptr;
  EXPECT_EQ(cuGraphInstantiateWithFlags(&second, chain.graph, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuGraphExecDestroy(executable));
  executable = chain.Instantiate(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  for (int launch = 0; launch < 2; ++launch) ASSERT_OK(cuGraphLaunch(executable, nullptr));
  EXPECT_EQ(cudasim_usage(1, Kind::kAllocated), (Usage{0, 100, 100}));
  ASSERT_OK(cuMemFree_v2(kept));
}

TEST_F(Graphs, AnAllocationIsFreedInItsOwnGraphOrInOthersButNotBoth) {
  Chain owner;
  Chain other;
  const CUdeviceptr outside = owner.Allocate(1);
  const CUdeviceptr inside = owner.Allocate(1);
  EXPECT_EQ(owner.Free(Allocate(1)), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(owner.Free(inside));
  ASSERT_OK(other.Free(outside));
  for (Chain* chain : {&owner, &other}) {
    EXPECT_EQ(chain->Free(inside), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(chain->Free(outside), CUDA_ERROR_INVALID_VALUE);
  }
}

TEST_F(Graphs, AnUploadReservesAndALaunchThatCannotFitDoesNothing) {
  Chain chain;
  const std::array blocks = {chain.Allocate(1), chain.Allocate(kDeviceBytes - 1)};
  for (const CUdeviceptr block : blocks) ASSERT_OK(chain.Free(block));
  CUgraphExec executable = chain.Instantiate();
  const CUdeviceptr in_the_way = Allocate(1);
  EXPECT_EQ(cuGraphLaunch(executable, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  ASSERT_OK(cuMemFree_v2(in_the_way));
  ASSERT_OK(cuGraphUpload(executable, nullptr));
  EXPECT_EQ(Live(0, Kind::kReserved), kDeviceBytes);
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated), Usage{});
}

TEST_F(Graphs, AChildWithMemoryNodesMustBeMoved) {
  Chain child;
  ASSERT_OK(child.Free(child.Allocate(70)));
  Chain parent;
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_GRAPH;
  parameters.graph = {child.graph, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE};
  EXPECT_NE(parent.Add(parameters), CUDA_SUCCESS);
  parameters.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  ASSERT_OK(parent.Add(parameters));
  EXPECT_EQ(cuGraphDestroy(child.graph), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(cuGraphLaunch(parent.Instantiate(), nullptr));
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated), (Usage{0, 70, 0}));
}

TEST_F(Graphs, QueriesDescribeTheGraphButNotInItsOrder) {
  Chain chain;
  const CUdeviceptr first = chain.Allocate(5);
  chain.Allocate(6);
  ASSERT_OK(chain.Free(first));

  Nodes nodes(4);
  size_t count = nodes.size();
  ASSERT_OK(cuGraphGetNodes(chain.graph, nodes.data(), &count));
  ASSERT_EQ(count, 3U);
  nodes.pop_back();
  EXPECT_TRUE(std::ranges::is_permutation(nodes, chain.nodes));
  EXPECT_NE(nodes, chain.nodes);

  Nodes to(3);
  ASSERT_OK(cuGraphGetEdges_v2(chain.graph, nodes.data(), to.data(), nullptr, &count));
  ASSERT_EQ(count, 2U);
  for (size_t edge = 0; edge < count; ++edge) {
    EXPECT_EQ(std::ranges::find(chain.nodes, nodes[edge]) + 1,
              std::ranges::find(chain.nodes, to[edge]));
  }

  CUDA_MEM_ALLOC_NODE_PARAMS request{};
  CUdeviceptr freed = 0;
  ASSERT_OK(cuGraphMemAllocNodeGetParams(chain.nodes[0], &request));
  ASSERT_OK(cuGraphMemFreeNodeGetParams(chain.nodes[2], &freed));
  EXPECT_EQ(request.bytesize, 5U);
  EXPECT_EQ(request.dptr, freed);
  EXPECT_EQ(cuGraphMemFreeNodeGetParams(chain.nodes[0], &freed), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace cudasim
