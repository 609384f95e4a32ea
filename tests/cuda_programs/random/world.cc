#include "random/world.h"

#include "step.h"

namespace cuda_programs {

World::World(const Driver& driver, std::uint64_t seed) : cuda(driver), random_(seed) {
  for (CUdevice device = 0; device < kDeviceCount; ++device) {
    contexts_.push_back(Furnish(UsePrimaryContext(cuda, device), device));
  }
}

CUdevice World::Device() { return static_cast<CUdevice>(Below(kDeviceCount)); }

CUmemLocation World::Location() {
  if (OneIn(4)) return OneIn(2) ? kOnHost : kOnNumaNode;
  const CUdevice device = Device();
  return OneIn(4) ? InLocalityDomain(device, static_cast<int>(Below(2))) : OnDevice(device);
}

void World::SwitchContext() {
  current_ = Below(contexts_.size());
  Expect(cuda.cuCtxSetCurrent(Current().handle));
}

World::Stream World::AnyStream() {
  const bool per_thread = OneIn(2);
  if (OneIn(2)) {
    if (OneIn(3)) Expect(cuda.cuCtxSetCurrent(nullptr));
    return {Pick(contexts_).stream, per_thread};
  }
  const CUstream special[] = {nullptr, nullptr, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
  return {special[Below(4)], per_thread};
}

void World::AddContext() {
  const CUdevice device = Device();
  contexts_.push_back(Furnish(PushNewContext(cuda, device), device));
  Expect(cuda.cuCtxPopCurrent_v2(nullptr));
}

void World::TearDownCurrentContext() {
  Context& context = contexts_[current_];
  if (current_ >= kDeviceCount) {
    Expect(cuda.cuCtxDestroy_v2(context.handle));
    context = contexts_.back();
    contexts_.pop_back();
    return;
  }
  // After a reset the context is retained again before it is released, so that the release is
  // not the last one and cannot make up for a reset that went unseen.
  if (OneIn(2)) {
    Expect(cuda.cuDevicePrimaryCtxReset(context.device));
    UsePrimaryContext(cuda, context.device);
    Expect(cuda.cuDevicePrimaryCtxRelease_v2(context.device));
  } else {
    Expect(cuda.cuDevicePrimaryCtxRelease(context.device));
    UsePrimaryContext(cuda, context.device);
  }
  context = Furnish(context.handle, context.device);
}

World::Context World::Furnish(CUcontext handle, CUdevice device) {
  return {handle, device, CreateStream(cuda), CreateStream(cuda), CreateEvent(cuda)};
}

}  // namespace cuda_programs
