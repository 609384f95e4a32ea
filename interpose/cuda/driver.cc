#include "interpose/cuda/driver.h"

#include <cudaTypedefs.h>

#include <atomic>

#include "interpose/core/symbols.h"

namespace truepeak::cuda {
namespace {

template <typename Function>
class DriverCall {
 public:
  explicit constexpr DriverCall(const char* symbol) : symbol_(symbol) {}

  // Whether the call succeeded.
  template <typename... Args>
  bool operator()(Args... args) {
    if (function_ == nullptr) function_ = reinterpret_cast<Function>(FindDriverSymbol(symbol_));
    return function_ != nullptr && function_.load()(args...) == CUDA_SUCCESS;
  }

 private:
  const char* symbol_;
  std::atomic<Function> function_ = nullptr;
};

constinit DriverCall<PFN_cuCtxGetCurrent_v4000> get_context("cuCtxGetCurrent");
constinit DriverCall<PFN_cuCtxGetDevice_v2000> get_context_device("cuCtxGetDevice");
constinit DriverCall<PFN_cuDeviceGet_v2000> get_device("cuDeviceGet");
constinit DriverCall<PFN_cuDevicePrimaryCtxGetState_v7000> get_state("cuDevicePrimaryCtxGetState");
constinit DriverCall<PFN_cuDeviceGetUuid_v11040> get_uuid("cuDeviceGetUuid_v2");
constinit DriverCall<PFN_cuDeviceGetUuid_v9020> get_uuid_before_11_4("cuDeviceGetUuid");

}  // namespace

void* FindDriverSymbol(const char* name) {
  // The driver is usually loaded privately, where RTLD_NEXT does not look.
  void* next = FindNext(name);
  return next != nullptr ? next : FindInLoadedLibrary("libcuda.so.1", name);
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  get_context(&context);
  return context;
}

std::optional<CUdevice> CurrentDevice() {
  CUdevice device = 0;
  return get_context_device(&device) ? std::optional(device) : std::nullopt;
}

std::optional<uint32_t> OrdinalOf(CUdevice device) {
  CUdevice candidate = 0;
  for (int ordinal = 0; get_device(&candidate, ordinal); ++ordinal) {
    if (candidate == device) return ordinal;
  }
  return std::nullopt;
}

bool PrimaryContextIsActive(CUdevice device) {
  unsigned flags = 0;
  int active = 1;
  get_state(device, &flags, &active);
  return active != 0;
}

FixedString<48> UuidOf(CUdevice device) {
  FixedString<48> text;
  CUuuid uuid;
  if (!get_uuid(&uuid, device) && !get_uuid_before_11_4(&uuid, device)) return text;
  text << "GPU";
  for (int i = 0; i < 16; ++i) {
    constexpr char kDigits[] = "0123456789abcdef";
    const char digits[] = {kDigits[uuid.bytes[i] >> 4 & 15], kDigits[uuid.bytes[i] & 15], '\0'};
    text << (i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") << digits;
  }
  return text;
}

}  // namespace truepeak::cuda
