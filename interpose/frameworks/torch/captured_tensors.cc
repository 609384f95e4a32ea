#include "interpose/frameworks/torch/captured_tensors.h"

#include <atomic>

#include "interpose/recorder/event_writer.h"

namespace truepeak::pools {
namespace {

constinit std::atomic<int> open_captures = 0;
constinit std::atomic<bool> freed_in_a_capture = false;
constinit std::atomic<bool> warned = false;

}  // namespace

void OnCaptureBegun() { ++open_captures; }

// The count never goes below 0, since not every way to begin a capture is hooked.
void OnCaptureEnded() {
  for (int open = open_captures;
       open > 0 && !open_captures.compare_exchange_weak(open, open - 1);) {
  }
}

void OnDeviceTensorFreed() {
  if (open_captures > 0) freed_in_a_capture = true;
}

void OnGraphLaunched() {
  if (!freed_in_a_capture || warned || warned.exchange(true)) return;
  RecordNotice("cuda_graph_replay",
               "a CUDA graph was replayed. Its temporary tensors count only while it was captured, "
               "as in PyTorch's own figures, so cudaN.used is too low in the steps that replay it. "
               "cudaN.reserved includes them");
}

}  // namespace truepeak::pools
