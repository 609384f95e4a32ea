#include "interpose/nvidia/driver/driver.h"

#include "interpose/loader/symbols.h"

namespace truepeak::cuda {
namespace {

constinit DriverCall<PFN_cuCtxGetCurrent_v4000> get_context("cuCtxGetCurrent");
constinit DriverCall<PFN_cuCtxGetDevice_v2000> get_context_device("cuCtxGetDevice");
constinit DriverCall<PFN_cuDeviceGet_v2000> get_device("cuDeviceGet");
constinit DriverCall<PFN_cuDevicePrimaryCtxGetState_v7000> get_state("cuDevicePrimaryCtxGetState");
constinit DriverCall<PFN_cuStreamGetDevice_v12080> get_stream_device("cuStreamGetDevice");
constinit DriverCall<PFN_cuStreamIsCapturing_v10000> is_capturing("cuStreamIsCapturing");
constinit DriverCall<PFN_cuThreadExchangeStreamCaptureMode_v10010> exchange_capture_mode(
    "cuThreadExchangeStreamCaptureMode");

}  // namespace

void* FindDriverSymbol(const char* name) {
  // The driver is usually loaded privately, where RTLD_NEXT does not look.
  void* next = FindNext(name);
  return next != nullptr ? next : FindInLoadedLibrary("libcuda.so.1", name);
}

void LookUpDriverCalls() {
  [](auto&... calls) { (calls.get(), ...); }(get_context, get_context_device, get_device, get_state,
                                             get_stream_device, is_capturing,
                                             exchange_capture_mode);
}

RelaxedCapture::RelaxedCapture() : exchanged_(exchange_capture_mode(&mode_)) {}

RelaxedCapture::~RelaxedCapture() {
  if (exchanged_) exchange_capture_mode(&mode_);
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  get_context(&context);
  return context;
}

std::optional<uint32_t> CurrentOrdinal() {
  CUdevice device = 0;
  return get_context_device(&device) ? OrdinalOf(device) : std::nullopt;
}

std::optional<uint32_t> OrdinalOf(CUdevice device) {
  for (uint32_t ordinal = 0; const std::optional<CUdevice> found = DeviceAt(ordinal); ++ordinal) {
    if (*found == device) return ordinal;
  }
  return std::nullopt;
}

std::optional<CUdevice> DeviceAt(uint32_t ordinal) {
  CUdevice device = 0;
  return get_device(&device, static_cast<int>(ordinal)) ? std::optional(device) : std::nullopt;
}

std::optional<uint32_t> OrdinalOfStream(CUstream stream) {
  const RelaxedCapture relaxed;
  CUdevice device = 0;
  return get_stream_device(stream, &device) ? OrdinalOf(device) : CurrentOrdinal();
}

bool PrimaryContextIsActive(CUdevice device) {
  unsigned flags = 0;
  int active = 1;
  get_state(device, &flags, &active);
  return active != 0;
}

bool WasCaptured(CUstream stream) {
  if (stream == CU_STREAM_LEGACY) return false;
  // A null stream means the legacy or the per-thread stream, depending on the variant called. The
  // legacy stream is never captured, and calls on it fail while the per-thread stream is being
  // captured. So it is always right to ask about the per-thread stream.
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return is_capturing(stream != nullptr ? stream : CU_STREAM_PER_THREAD, &status) &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace truepeak::cuda
