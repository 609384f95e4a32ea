#pragma once

// PyTorch frees a tensor while it captures a CUDA graph, but keeps the memory for the graph, whose
// replays use it with no call to the allocator. No figure can show that, so it gets a warning.
namespace truepeak::pools {

void OnCaptureBegun();
void OnCaptureEnded();
void OnDeviceTensorFreed();
void OnGraphLaunched();

}  // namespace truepeak::pools
