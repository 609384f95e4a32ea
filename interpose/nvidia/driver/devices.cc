#include "interpose/nvidia/driver/devices.h"

#include <atomic>

#include "base/cuda_uuid.h"
#include "interpose/nvidia/driver/driver.h"
#include "interpose/nvidia/monitors/monitors.h"
#include "interpose/recorder/event_writer.h"

namespace truepeak::cuda {
namespace {

constinit DriverCall<PFN_cuDeviceGetUuid_v11040> get_uuid("cuDeviceGetUuid_v2");
constinit DriverCall<PFN_cuDeviceGetUuid_v9020> get_uuid_before_11_4("cuDeviceGetUuid");

struct DeviceState {
  std::atomic<bool> used;
  std::atomic<CUcontext> primary_context;
};

constinit DeviceState devices[kMaxDevices] = {};

DeviceState* StateOf(std::optional<uint32_t> ordinal) {
  return ordinal && *ordinal < kMaxDevices ? &devices[*ordinal] : nullptr;
}

// The device's UUID as nvidia-smi prints it, or empty if the driver will not say.
FixedString<48> UuidOf(uint32_t ordinal) {
  const std::optional<CUdevice> device = DeviceAt(ordinal);
  CUuuid uuid;
  if (!device || (!get_uuid(&uuid, *device) && !get_uuid_before_11_4(&uuid, *device))) return {};
  return CudaUuidText(uuid.bytes);
}

}  // namespace

Place PlaceOf(const CUmemLocation& location, CUmemAllocationType type) {
  const bool on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const uint32_t ordinal = on_device ? location.id : CurrentOrdinal().value_or(0);
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) return {kManaged, ordinal};
  return {on_device ? kDevice : kPinned, ordinal};
}

void LookUpDeviceCalls() {
  LookUpDriverCalls();
  get_uuid.get();
  get_uuid_before_11_4.get();
}

void UseDevice(uint32_t ordinal) {
  DeviceState* state = StateOf(ordinal);
  if (state == nullptr || state->used || state->used.exchange(true)) return;
  const FixedString<48> uuid = UuidOf(ordinal);
  EventMessage description(field::Event::kCudaDevice);
  description.Uint(field::CudaDevice::kOrdinal, ordinal)
      .Text(field::CudaDevice::kUuid, uuid.view());
  RecordEvent(description);
  monitors::nvml::Watch(ordinal, uuid.view());
}

void RememberPrimaryContext(CUdevice device, CUcontext context) {
  if (DeviceState* state = StateOf(OrdinalOf(device))) state->primary_context = context;
}

CUcontext PrimaryContextOf(CUdevice device) {
  const DeviceState* state = StateOf(OrdinalOf(device));
  return state != nullptr ? state->primary_context.load() : nullptr;
}

}  // namespace truepeak::cuda
