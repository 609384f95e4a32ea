#pragma once

#include "interpose/frameworks/torch/captured_tensors.h"
#include "interpose/nvidia/driver/memory_pools.h"

// A graph's memory nodes are written down when it is instantiated, and the analyzer plays them at
// each launch. A program whose graphs have no such nodes records nothing.
namespace truepeak::cuda {

// cudaTypedefs.h keeps this type to NVIDIA's own builds.
using InstantiateWithLog = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);

void DescribeGraph(CUgraphExec executable, CUgraph graph);
void RecordLaunch(CUresult result, CUgraphExec executable);

CUresult BeginCapture(auto real, auto... arguments) {
  const CUresult result = real(arguments...);
  if (result == CUDA_SUCCESS) pools::OnCaptureBegun();
  return result;
}

// A capture that has been invalidated ends too, with an error.
CUresult EndCapture(auto real, auto... arguments) {
  pools::OnCaptureEnded();
  return real(arguments...);
}

CUresult Instantiate(auto real, CUgraphExec* executable, CUgraph graph, auto... rest) {
  const CUresult result = real(executable, graph, rest...);
  if (result == CUDA_SUCCESS) DescribeGraph(*executable, graph);
  return result;
}

CUresult UpdateGraph(auto real, CUgraphExec executable, CUgraph graph, auto... rest) {
  const CUresult result = real(executable, graph, rest...);
  if (result == CUDA_SUCCESS) DescribeGraph(executable, graph);
  return result;
}

// An upload takes a launch's memory ahead of time, and can be refused it in the same way.
CUresult UploadGraph(auto real, CUgraphExec executable, CUstream stream) {
  const CUresult result = MayResizePools(real, executable, stream);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) RecordLaunch(result, executable);
  return result;
}

CUresult LaunchGraph(auto real, CUgraphExec executable, CUstream stream) {
  const CUresult result = real(executable, stream);
  RecordLaunch(result, executable);
  if (result == CUDA_SUCCESS) pools::OnGraphLaunched();
  return result;
}

}  // namespace truepeak::cuda
