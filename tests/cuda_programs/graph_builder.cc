#include "graph_builder.h"

#include "calls.h"
#include "require.h"

namespace cuda_programs {

GraphBuilder::GraphBuilder(const Driver& cuda) : cuda_(cuda) {
  Expect(cuda.cuGraphCreate(&graph_, 0));
}

CUdeviceptr GraphBuilder::Allocate(std::size_t size_bytes, CUdevice device) {
  if (nodes_.size() % 3 == 0) {
    CUDA_MEM_ALLOC_NODE_PARAMS request{};
    request.poolProps = PoolAt(OnDevice(device));
    request.bytesize = size_bytes;
    CUgraphNode node = nullptr;
    Expect(cuda_.cuGraphAddMemAllocNode(&node, graph_, last_.data(), last_.size(), &request));
    Append(node);
    return request.dptr;
  }
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  parameters.alloc.poolProps = PoolAt(OnDevice(device));
  parameters.alloc.bytesize = size_bytes;
  Add(parameters);
  return parameters.alloc.dptr;
}

void GraphBuilder::Free(CUdeviceptr pointer) {
  if (nodes_.size() % 3 == 0) {
    CUgraphNode node = nullptr;
    Expect(cuda_.cuGraphAddMemFreeNode(&node, graph_, last_.data(), last_.size(), pointer));
    Append(node);
    return;
  }
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_MEM_FREE;
  parameters.free.dptr = pointer;
  Add(parameters);
}

void GraphBuilder::AddEmpty() {
  CUgraphNode node = nullptr;
  Expect(cuda_.cuGraphAddEmptyNode(&node, graph_, last_.data(), last_.size()));
  Append(node);
}

void GraphBuilder::MoveIn(CUgraph child) {
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_GRAPH;
  parameters.graph = {child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
  Add(parameters);
}

void GraphBuilder::PutLastNodeFirst() {
  Expect(cuda_.cuGraphAddDependencies(graph_, &nodes_.back(), &nodes_.front(), 1));
}

void GraphBuilder::Add(CUgraphNodeParams& parameters) {
  CUgraphNode node = nullptr;
  if (nodes_.size() % 3 == 1) {
    Expect(cuda_.cuGraphAddNode(&node, graph_, last_.data(), last_.size(), &parameters));
  } else {
    Expect(cuda_.cuGraphAddNode_v2(&node, graph_, last_.data(), /*dependencyData=*/nullptr,
                                   last_.size(), &parameters));
  }
  Append(node);
}

void GraphBuilder::Append(CUgraphNode node) {
  nodes_.push_back(node);
  last_ = {node};
}

}  // namespace cuda_programs
