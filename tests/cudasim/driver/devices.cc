#include <cuda.h>

#include <array>
#include <bit>
#include <cstdio>

#include "driver/calls.h"

using cudasim::Machine;
using cudasim::Store;
using cudasim::WithDevice;

namespace {

// Bytes above 0x7f and below 0x10 catch sign extension and lost zeros in whoever prints it.
CUuuid UuidOf(CUdevice device) {
  std::array<unsigned char, sizeof(CUuuid)> bytes = {0xc0, 0xda, 0x51, 0x30, 0x01, 0x23,
                                                     0x45, 0x67, 0x89, 0xab, 0xcd, 0xef};
  bytes.back() = static_cast<unsigned char>(device);
  return std::bit_cast<CUuuid>(bytes);
}

}  // namespace

CUresult cuDeviceGetCount(int* count) {
  return cudasim::WithMachine(
      [&](Machine& machine) { return Store(count, machine.config.device_count); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return WithDevice(ordinal, [&](Machine& /*machine*/) { return Store(device, ordinal); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return WithDevice(device, [&](Machine& /*machine*/) {
    if (name == nullptr || length <= 0) return CUDA_ERROR_INVALID_VALUE;
    std::snprintf(name, length, "Simulated GPU");
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return WithDevice(device, [&](Machine& /*machine*/) { return Store(uuid, UuidOf(device)); });
}

// The versions differ only on a device in MIG mode.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return WithDevice(device,
                    [&](Machine& machine) { return Store(bytes, machine.config.device_bytes); });
}
