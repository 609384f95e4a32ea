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
  X(nvmlInit_v2)                             \
  X(nvmlShutdown)

#define DECLARE(name) decltype(&::name) name;
constinit struct { NVML_FUNCTIONS(DECLARE) } api = {};
// Lists the clients of MPS, which the list of compute processes lacks. Null if NVML is too old.
constinit decltype(&::nvmlDeviceGetMPSComputeRunningProcesses_v3) list_mps_clients = nullptr;

std::string_view ErrorOf(nvmlReturn_t status) {
  return status == NVML_SUCCESS ? "" : api.nvmlErrorString(status);
}

Listing ListingBy(decltype(list_mps_clients) list, Card card) {
  static constinit nvmlProcessInfo_t processes[1024] = {};
  unsigned int count = std::size(processes);
  const nvmlReturn_t status = list(card, &count, processes);
  if (status != NVML_SUCCESS) return {.error = ErrorOf(status)};
  const auto pid = static_cast<unsigned int>(sys::Pid());
  for (const nvmlProcessInfo_t& process : std::span(processes, count)) {
    if (process.pid != pid) continue;
    const bool known = process.usedGpuMemory != static_cast<uint64_t>(NVML_VALUE_NOT_AVAILABLE);
    return {.error = "", .listed = true, .used_bytes = known ? process.usedGpuMemory : 0};
  }
  return {};
}

}  // namespace

std::string_view Load() {
  void* library = OpenLibrary("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) return "libnvidia-ml.so.1 cannot be loaded";
    // A GPU quota hooks dlsym to make NVML show the job's share of the card, as nvidia-smi does
    // there.
#define RESOLVE(name) \
  if (!Resolve(api.name, library, #name, NextDlsym())) return "it lacks " #name;
  NVML_FUNCTIONS(RESOLVE)
#undef RESOLVE
  Resolve(list_mps_clients, library, "nvmlDeviceGetMPSComputeRunningProcesses_v3", NextDlsym());
  return ErrorOf(api.nvmlInit_v2());
}

void ShutDown() { api.nvmlShutdown(); }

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
  const Listing listing = ListingBy(api.nvmlDeviceGetComputeRunningProcesses_v3, card);
  if (listing.listed || list_mps_clients == nullptr) return listing;
  const Listing as_a_client = ListingBy(list_mps_clients, card);
  return as_a_client.listed ? as_a_client : listing;
}

}  // namespace truepeak::monitors::nvml
