#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "interpose/nvidia/driver/driver.h"

// Handlers for stream capture. A framework's pool gives its blocks to captured work only once, yet
// every replay uses them. The trace therefore tells which capture a block is for, and which graphs
// and executables come of that capture.
namespace truepeak::cuda {

bool IsAnyCaptureOpen();

// The capture, if any, that a pool's new block on this stream is for.
std::optional<uint64_t> CaptureForBlockOn(CUstream stream);
// The same for a pool that does not tell its stream: the capture that this thread has open.
std::optional<uint64_t> CaptureForBlockOfThisThread();
// Whether either of those has ever found one.
bool AnyBlockWasCaptured();

// `graph` is the one that the program gave to capture into, or null.
void RecordCaptureBegin(CUstream stream, CUgraph graph);
void RecordCaptureEnd(CUstream stream, CUgraph graph);

CUresult BeginCapture(auto real, CUstream stream, CUstreamCaptureMode mode) {
  const CUresult result = real(stream, mode);
  if (result == CUDA_SUCCESS) RecordCaptureBegin(stream, nullptr);
  return result;
}

CUresult BeginCaptureToGraph(auto real, CUstream stream, CUgraph graph, auto... rest) {
  const CUresult result = real(stream, graph, rest...);
  if (result == CUDA_SUCCESS) RecordCaptureBegin(stream, graph);
  return result;
}

// A failed call ends a capture that was invalidated, but not one of another thread or stream.
CUresult EndCapture(auto real, CUstream stream, CUgraph* graph) {
  const bool was_open = WasCaptured(stream);
  const CUresult result = real(stream, graph);
  if (result == CUDA_SUCCESS || (was_open && !WasCaptured(stream))) {
    RecordCaptureEnd(stream, result == CUDA_SUCCESS && graph != nullptr ? *graph : nullptr);
  }
  return result;
}

}  // namespace truepeak::cuda
