#include "interpose/nvidia/driver/captures.h"

#include <atomic>

#include "interpose/recorder/event_writer.h"

namespace truepeak::cuda {
namespace {

constinit std::atomic<int> open_captures = 0;
constinit std::atomic<bool> any_block_was_captured = false;
// The stream that this thread last began to capture, unless into a given graph.
constinit thread_local std::optional<CUstream> own_stream
    __attribute__((tls_model("initial-exec")));

// The per-thread stream has the same handle in every thread.
uint64_t KeyOf(CUstream stream) {
  const bool is_per_thread = stream == nullptr || stream == CU_STREAM_PER_THREAD;
  return is_per_thread ? AddressOf(&thread_state) : AddressOf(stream);
}

}  // namespace

bool IsAnyCaptureOpen() { return open_captures > 0; }

std::optional<uint64_t> CaptureForBlockOn(CUstream stream) {
  const std::optional<uint64_t> capture = CaptureIdOf(stream);
  if (capture) any_block_was_captured = true;
  return capture;
}

std::optional<uint64_t> CaptureForBlockOfThisThread() {
  return IsAnyCaptureOpen() && own_stream ? CaptureForBlockOn(*own_stream) : std::nullopt;
}

bool AnyBlockWasCaptured() { return any_block_was_captured; }

void RecordCaptureBegin(CUstream stream, CUgraph graph) {
  ++open_captures;
  if (graph == nullptr) own_stream = stream;
  RecordEvent(EventMessage(field::Event::kCaptureBegin)
                  .Uint(field::CaptureBegin::kCapture, CaptureIdOf(stream).value_or(0))
                  .Uint(field::CaptureBegin::kStream, KeyOf(stream))
                  .Uint(field::CaptureBegin::kThread, AddressOf(&thread_state))
                  .Uint(field::CaptureBegin::kGraph, AddressOf(graph)));
}

void RecordCaptureEnd(CUstream stream, CUgraph graph) {
  if (own_stream == stream) own_stream.reset();
  // The count never goes below 0: the cuStreamBeginCapture of CUDA 10.0 is not hooked.
  int open = open_captures;
  while (open > 0 && !open_captures.compare_exchange_weak(open, open - 1)) {
  }
  RecordEvent(EventMessage(field::Event::kCaptureEnd)
                  .Uint(field::CaptureEnd::kStream, KeyOf(stream))
                  .Uint(field::CaptureEnd::kGraph, AddressOf(graph)));
}

}  // namespace truepeak::cuda
