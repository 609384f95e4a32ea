#include "driver.h"

#include <functional>
#include <string>

#include "loader.h"
#include "require.h"

namespace cuda_programs {
namespace {

struct Request {
  const char* name;
  const char* export_name;
  int first_version;
  int last_version;
};

Driver Resolve(const std::function<void*(const Request&)>& find, Ledger ledger) {
  Driver driver{.ledger = ledger};
#define CUDA_PROGRAMS_RESOLVE(name, suffix, first, last) \
  driver.name##suffix =                                  \
      reinterpret_cast<decltype(driver.name##suffix)>(find({#name, #name #suffix, first, last}));
  CUDA_PROGRAMS_FUNCTIONS(CUDA_PROGRAMS_RESOLVE)
#undef CUDA_PROGRAMS_RESOLVE
  return driver;
}

template <typename LookUp, typename... Status>
Driver ResolveByProcAddress(LookUp look_up, Version version, Ledger ledger, Status... status) {
  const auto find = [&](const Request& request) {
    const cuuint64_t flags = std::string_view(request.export_name).ends_with("_ptsz")
                                 ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                 : CU_GET_PROC_ADDRESS_DEFAULT;
    const int number = version == Version::kFirst ? request.first_version : request.last_version;
    void* function = nullptr;
    Expect(look_up(request.name, &function, number, flags, status...));
    Require(function != nullptr, std::string("cuGetProcAddress gave no ") + request.export_name);
    return function;
  };
  return Resolve(find, ledger);
}

}  // namespace

Ledger Ledger::In(void* library) {
  return {Symbol<decltype(begin_window)>(library, "cudasim_begin_window"),
          Symbol<decltype(usage)>(library, "cudasim_usage"),
          Symbol<decltype(wait_count)>(library, "cudasim_wait_count")};
}

Driver DriverByDlsym(void* library) {
  return Resolve([&](const Request& request) { return Symbol(library, request.export_name); },
                 Ledger::In(library));
}

Driver DriverByProcAddress(PFN_cuGetProcAddress_v11030 look_up, Version version, Ledger ledger) {
  return ResolveByProcAddress(look_up, version, ledger);
}

Driver DriverByProcAddress(PFN_cuGetProcAddress_v12000 look_up, Version version, Ledger ledger) {
  return ResolveByProcAddress(look_up, version, ledger, /*status=*/nullptr);
}

}  // namespace cuda_programs
