#include "tools/doctor/nvidia.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/cuda_uuid.h"
#include "base/cupti_versions.h"
#include "tools/writers/words.h"

namespace truepeak::doctor {
namespace {

class Library {
 public:
  explicit Library(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) error_ = dlerror();
    is_absent_ = error_.starts_with(name + ": cannot open") && absl::StrContains(error_, "No such");
  }

  bool ok() const { return handle_ != nullptr; }
  bool is_absent() const { return is_absent_; }
  const std::string& error() const { return error_; }

  // Calls a function by name. Returns -1 if it is missing; 0 is success in CUDA, NVML and CUPTI.
  template <typename Function, typename... Args>
  int Call(const char* name, Args... arguments) const {
    const auto function = reinterpret_cast<Function>(dlsym(handle_, name));
    return function != nullptr ? static_cast<int>(function(arguments...)) : -1;
  }

 private:
  void* handle_;
  std::string error_;
  bool is_absent_ = false;
};

Finding DescribeDevice(const Library& driver, int ordinal) {
  const std::string topic = absl::StrCat("cuda", ordinal);
  CUdevice device = 0;
  char name[128] = {};
  size_t size_bytes = 0;
  CUuuid uuid{};
  const bool answers =
      driver.Call<PFN_cuDeviceGet_v2000>("cuDeviceGet", &device, ordinal) == 0 &&
      driver.Call<PFN_cuDeviceGetName_v2000>("cuDeviceGetName", name, 127, device) == 0 &&
      driver.Call<PFN_cuDeviceTotalMem_v3020>("cuDeviceTotalMem_v2", &size_bytes, device) == 0 &&
      (driver.Call<PFN_cuDeviceGetUuid_v11040>("cuDeviceGetUuid_v2", &uuid, device) == 0 ||
       driver.Call<PFN_cuDeviceGetUuid_v9020>("cuDeviceGetUuid", &uuid, device) == 0);
  if (!answers) return Problem(topic, "the driver cannot describe it", "see what nvidia-smi says");
  return Ok(topic, absl::StrCat(name, ", ", FormatSize(size_bytes, kAutoUnit), ", ",
                                CudaUuidText(uuid.bytes).c_str()));
}

Finding ExplainFailedStart(const Library& driver, int result, const std::string& version) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (result == CUDA_ERROR_NO_DEVICE && visible != nullptr) {
    return Note("driver",
                absl::StrCat(version, ", but CUDA_VISIBLE_DEVICES='", visible,
                             "' leaves no device: only host memory will be recorded"),
                "to use a GPU, unset or correct that variable");
  }
  if (result == CUDA_ERROR_NO_DEVICE) {
    return Note("driver", version + ", but no device: only host memory will be recorded");
  }
  const char* name = nullptr;
  driver.Call<PFN_cuGetErrorName_v6000>("cuGetErrorName", static_cast<CUresult>(result), &name);
  return Problem("driver",
                 absl::StrCat(version, ", but cuInit fails with ",
                              name != nullptr ? name : absl::StrCat("error ", result)),
                 result == CUDA_ERROR_STUB_LIBRARY
                     ? "remove the toolkit's stubs folder from LD_LIBRARY_PATH"
                     : "see what nvidia-smi says, and check CUDA_VISIBLE_DEVICES");
}

}  // namespace

Findings AskDriver() {
  const Library driver("libcuda.so.1");
  if (driver.is_absent()) {
    return {Note("driver", "there is no libcuda.so.1: only host memory will be recorded",
                 "for a GPU, install NVIDIA's driver, or start the container with --gpus")};
  }
  if (!driver.ok()) return {Problem("driver", driver.error(), "install NVIDIA's driver again")};

  int number = 0;
  driver.Call<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion", &number);
  const std::string version = number == 0
                                  ? "unknown version"
                                  : absl::StrCat("CUDA ", number / 1000, ".", number % 1000 / 10);
  int count = 0;
  int result = driver.Call<PFN_cuInit_v2000>("cuInit", 0);
  if (result == 0) result = driver.Call<PFN_cuDeviceGetCount_v2000>("cuDeviceGetCount", &count);
  if (result != 0) return {ExplainFailedStart(driver, result, version)};

  std::string text = absl::StrCat(version, ", ", Count(count, "device"));
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    absl::StrAppend(&text, ", numbered by CUDA_VISIBLE_DEVICES=", visible);
  }
  Findings findings = {Ok("driver", text)};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    findings.push_back(DescribeDevice(driver, ordinal));
  }
  return findings;
}

Findings AskNvml() {
  const auto problem = [](const std::string& cause, const char* remedy) -> Findings {
    return {
        Problem("NVML", cause + ": cudaN.process, .unattributed and .free will be absent", remedy)};
  };
  const Library nvml("libnvidia-ml.so.1");
  if (!nvml.ok()) {
    return problem(nvml.is_absent() ? "there is no libnvidia-ml.so.1" : nvml.error(),
                   "install the driver's utilities; in a container, add 'utility' to "
                   "NVIDIA_DRIVER_CAPABILITIES");
  }
  if (const int result = nvml.Call<int (*)()>("nvmlInit_v2"); result != 0) {
    return problem(absl::StrCat("nvmlInit fails with error ", result), "see what nvidia-smi says");
  }
  return {Ok("NVML", "it starts; in some containers it still cannot give cudaN.process")};
}

Findings AskCupti(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    const Library cupti(file);
    uint32_t version = 0;
    if (!cupti.ok() || cupti.Call<int (*)(uint32_t*)>("cuptiGetVersion", &version) != 0) continue;
    const std::string found = absl::StrCat(file, ", API version ", version);
    if (IsKnownCuptiVersion(version)) return {Ok("CUPTI", found + ", for --cupti")};
    return {Note("CUPTI", found + ": its records are not known, so --cupti will add nothing",
                 "use the CUPTI of CUDA 12.0 to 13.5, or upgrade truepeak")};
  }
  return {Note("CUPTI", "not found; only --cupti needs it",
               "add the folder of libcupti.so to LD_LIBRARY_PATH")};
}

}  // namespace truepeak::doctor
