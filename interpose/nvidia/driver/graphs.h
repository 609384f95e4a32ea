#pragma once

#include "interpose/frameworks/torch/captured_tensors.h"
#include "interpose/nvidia/driver/memory_pools.h"

// A graph's memory nodes are written down when it is instantiated, and the analyzer plays them at
// each launch. A program whose graphs have no such nodes records nothing.
namespace truepeak::cuda {

// cudaTypedefs.h declares this type only in NVIDIA's internal builds.
using InstantiateWithLog = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);

void DescribeGraph(CUgraphExec executable, CUgraph graph);
void RecordLaunch(CUresult result, CUgraphExec executable);

CUresult BeginCapture(auto real, auto... arguments) {
  return IfSuccess(real(arguments...), pools::OnCaptureBegun);
}

// The capture ends even if the call fails, as it does after the capture was invalidated.
CUresult EndCapture(auto real, auto... arguments) {
  pools::OnCaptureEnded();
  return real(arguments...);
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
  return IfSuccess(result, pools::OnGraphLaunched);
}

}  // namespace truepeak::cuda
