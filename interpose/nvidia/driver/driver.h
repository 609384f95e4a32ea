#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <cstdint>
#include <optional>

// Questions to the driver. None of them loads it, creates a context or waits for the device.
namespace truepeak::cuda {

// Where the hooked driver call that this thread is in came from, or null outside one.
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is constinit.
inline constinit thread_local const void* hook_caller __attribute__((tls_model("initial-exec"))) =
    nullptr;

// The driver's own export, or that of an interposer after us. Null while no driver is loaded.
void* FindDriverSymbol(const char* name);

template <typename Function>
class DriverCall {
 public:
  explicit constexpr DriverCall(const char* symbol) : symbol_(symbol) {}

  // Whether the driver has the function and the call succeeded.
  template <typename... Args>
  bool operator()(Args... args) {
    LookUp();
    return function_ != nullptr && function_.load()(args...) == CUDA_SUCCESS;
  }

  // The first time, this takes the loader's lock.
  void LookUp() {
    if (looked_up_) return;
    function_ = reinterpret_cast<Function>(FindDriverSymbol(symbol_));
    looked_up_ = true;
  }

 private:
  const char* symbol_;
  std::atomic<Function> function_ = nullptr;
  std::atomic<bool> looked_up_ = false;
};

// Looks up all that the functions below ask for.
void LookUpDriverCalls();

// While one lives, this thread's questions cannot invalidate a stream capture.
class RelaxedCapture {
 public:
  RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool exchanged_;
};

inline uint64_t AddressOf(CUdeviceptr pointer) { return pointer; }
inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

CUcontext CurrentContext();
std::optional<uint32_t> CurrentOrdinal();
std::optional<uint32_t> OrdinalOf(CUdevice device);
std::optional<CUdevice> DeviceAt(uint32_t ordinal);
std::optional<uint32_t> OrdinalOfStream(CUstream stream);
bool PrimaryContextIsActive(CUdevice device);

// Whether a call that has just succeeded on this stream only added a node to a graph.
bool WasCaptured(CUstream stream);

}  // namespace truepeak::cuda
