#include "interpose/nvidia/monitors/nvml_library.h"

#include <dlfcn.h>
#include <nvml.h>

#include <span>

#include "base/fixed_string.h"
#include "base/sys.h"
#include "interpose/loader/symbols.h"

namespace truepeak::monitors::nvml {
namespace {

#define NVML_FUNCTIONS(X)                    \
  X(nvmlDeviceGetComputeRunningProcesses_v3) \
  X(nvmlDeviceGetHandleByUUID)               \
  X(nvmlDeviceGetMemoryInfo)                 \
  X(nvmlErrorString)                         \
  X(nvmlInit_v2)

#define DECLARE(name) decltype(&::name) name;
constinit struct { NVML_FUNCTIONS(DECLARE) } api = {};

std::string_view ErrorOf(nvmlReturn_t status) {
  return status == NVML_SUCCESS ? "" : api.nvmlErrorString(status);
}

}  // namespace

std::string_view Load() {
  void* library = OpenLibrary("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) return "libnvidia-ml.so.1 cannot be loaded";
#define RESOLVE(name) \
  if (!Resolve(api.name, library, #name)) return "it lacks " #name;
  NVML_FUNCTIONS(RESOLVE)
#undef RESOLVE
  return ErrorOf(api.nvmlInit_v2());
}

Card FindCard(std::string_view uuid) {
  TakeUntil(uuid, "-");
  // The driver does not say whether a UUID is a whole card's or a MIG instance's.
  for (const std::string_view prefix : {"GPU-", "MIG-"}) {
    FixedString<NVML_DEVICE_UUID_V2_BUFFER_SIZE> name;
    name << prefix << uuid;
    if (Card card; api.nvmlDeviceGetHandleByUUID(name.c_str(), &card) == NVML_SUCCESS) return card;
  }
  return nullptr;
}

std::optional<CardMemory> MemoryOf(Card card) {
  nvmlMemory_t memory;
  if (api.nvmlDeviceGetMemoryInfo(card, &memory) != NVML_SUCCESS) return std::nullopt;
  return CardMemory{.free_bytes = memory.free, .total_bytes = memory.total};
}

Listing ListingOn(Card card) {
  static constinit nvmlProcessInfo_t processes[1024] = {};
  unsigned int count = std::size(processes);
  const nvmlReturn_t status = api.nvmlDeviceGetComputeRunningProcesses_v3(card, &count, processes);
  if (status != NVML_SUCCESS) return {.error = ErrorOf(status)};
  const auto pid = static_cast<unsigned int>(sys::Pid());
  for (const nvmlProcessInfo_t& process : std::span(processes, count)) {
    if (process.pid != pid) continue;
    const bool known = process.usedGpuMemory != static_cast<uint64_t>(NVML_VALUE_NOT_AVAILABLE);
    return {.error = "", .listed = true, .used_bytes = known ? process.usedGpuMemory : 0};
  }
  return {};
}

}  // namespace truepeak::monitors::nvml
