// The ways into the driver of a program that loads it privately, as the frameworks do.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"
#include "loader.h"
#include "require.h"

namespace cuda_programs {
namespace {

using LookUpV1 = PFN_cuGetProcAddress_v11030;
using LookUpV2 = PFN_cuGetProcAddress_v12000;

template <typename LookUp>
Driver ByExport(const char* export_name) {
  void* library = OpenDriverLibrary();
  return DriverByProcAddress(Symbol<LookUp>(library, export_name), Version::kFirst,
                             Ledger::In(library));
}

// libcudart asks cuGetProcAddress for cuGetProcAddress, and uses that answer for everything else.
template <typename LookUp>
Driver BySelfLookup(int version) {
  void* library = OpenDriverLibrary();
  const auto first = Symbol<LookUpV2>(library, "cuGetProcAddress_v2");
  void* second = nullptr;
  Expect(first("cuGetProcAddress", &second, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
  Require(second != nullptr, "cuGetProcAddress did not find itself");
  return DriverByProcAddress(reinterpret_cast<LookUp>(second), Version::kFirst,
                             Ledger::In(library));
}

// A program may probe the driver, close it, and open it again when it has work.
Driver AfterReloading() {
  void* library = OpenDriverLibrary();
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(DriverByDlsym(library).ledger.usage), &info);
  dlclose(library);
  // Taking the old place, if it was given up, makes any pointer kept from the first load stale.
  [[maybe_unused]] const void* taken =
      mmap(info.dli_fbase, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return DriverByDlsym(OpenDriverLibrary());
}

}  // namespace

std::optional<Driver> OpenDriver(std::string_view route) {
  if (route == "dlsym") return DriverByDlsym(OpenDriverLibrary());
  if (route == "dlsym_reloaded") return AfterReloading();
  if (route == "proc_v1") return ByExport<LookUpV1>("cuGetProcAddress");
  if (route == "proc_v2") return ByExport<LookUpV2>("cuGetProcAddress_v2");
  if (route == "self_lookup_v1") return BySelfLookup<LookUpV1>(11030);
  if (route == "self_lookup_v2") return BySelfLookup<LookUpV2>(12000);
  return std::nullopt;
}

}  // namespace cuda_programs
