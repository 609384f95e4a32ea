#pragma once

#include "interpose/nvidia/driver/memory_pools.h"

// A graph's memory nodes are written down when it is instantiated, and the analyzer plays them at
// each launch, along with the pools' blocks that were captured. A program that has neither records
// nothing of its graphs.
namespace truepeak::cuda {

// cudaTypedefs.h declares this type only in NVIDIA's internal builds.
using InstantiateWithLog = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);

void DescribeGraph(CUgraphExec executable, CUgraph graph);
void RecordLaunch(CUresult result, CUgraphExec executable);

// These two record nothing while no graph can bear on the figures.
void RecordGraphCopy(const void* graph, CUgraph source);
void AddGraphEnd(EventWriter& writer, const void* graph);

CUresult CloneGraph(auto real, CUgraph* clone, CUgraph graph) {
  return IfSuccess(real(clone, graph), [&] { RecordGraphCopy(*clone, graph); });
}

CUresult AddChildGraph(auto real, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                       size_t count, CUgraph child) {
  return IfSuccess(real(node, graph, dependencies, count, child),
                   [&] { RecordGraphCopy(graph, child); });
}

// For a graph or an executable graph.
CUresult DestroyGraph(auto real, auto graph) {
  ReleaseWriter writer;
  return IfSuccess(real(graph), [&] { AddGraphEnd(writer, graph); });
}

CUresult Instantiate(auto real, CUgraphExec* executable, CUgraph graph, auto... rest) {
  return IfSuccess(real(executable, graph, rest...), [&] { DescribeGraph(*executable, graph); });
}

CUresult UpdateGraph(auto real, CUgraphExec executable, CUgraph graph, auto... rest) {
  return IfSuccess(real(executable, graph, rest...), [&] { DescribeGraph(executable, graph); });
}

// An upload reserves a launch's memory ahead of time, so a refusal is recorded as a failed launch.
CUresult UploadGraph(auto real, CUgraphExec executable, CUstream stream) {
  const CUresult result = MayResizePools(real, executable, stream);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) RecordLaunch(result, executable);
  return result;
}

CUresult LaunchGraph(auto real, CUgraphExec executable, CUstream stream) {
  const CUresult result = real(executable, stream);
  RecordLaunch(result, executable);
  return result;
}

}  // namespace truepeak::cuda
