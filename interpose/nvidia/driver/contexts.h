#pragma once

#include "interpose/frameworks/recognition.h"
#include "interpose/nvidia/driver/blocks.h"
#include "interpose/nvidia/driver/memory_pools.h"

// Handlers for CUDA contexts, whose blocks end with them.
namespace truepeak::cuda {

// Makes a driver call that may end a context. Afterwards, `ended()` gives that context, or null.
CUresult EndContext(auto call, auto ended) {
  return MayResizePools([&] {
    ReleaseWriter writer;
    const CUresult result = call();
    if (CUcontext context = result == CUDA_SUCCESS ? ended() : nullptr) {
      writer.Add(EventMessage(field::Event::kCudaContextEnd)
                     .Uint(field::CudaContextEnd::kContext, AddressOf(context)));
    }
    return result;
  });
}

CUresult DestroyContext(auto real, CUcontext context) {
  return EndContext([&] { return real(context); }, [&] { return context; });
}

CUresult RetainPrimary(auto real, CUcontext* context, CUdevice device) {
  const CUresult result = real(context, device);
  if (result != CUDA_SUCCESS) return result;
  RememberPrimaryContext(device, *context);
  // A context takes hundreds of MiB of the card, even if nothing is ever allocated in it.
  if (const std::optional<uint32_t> ordinal = OrdinalOf(device)) UseDevice(*ordinal);
  pools::ExamineDriverClient(hook_caller);
  return result;
}

CUresult ReleasePrimary(auto real, CUdevice device) {
  return EndContext(
      [&] { return real(device); },
      [&] { return PrimaryContextIsActive(device) ? nullptr : PrimaryContextOf(device); });
}

CUresult ResetPrimary(auto real, CUdevice device) {
  return EndContext([&] { return real(device); }, [&] { return PrimaryContextOf(device); });
}

}  // namespace truepeak::cuda
