#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "scenarios.h"

namespace gpu {

Driver OpenDriver(const std::string& route) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Fail(dlerror());
  const auto by_dlsym = [&](const char* /*name*/, const char* export_name) {
    void* function = dlsym(library, export_name);
    if (function == nullptr) Fail(dlerror(), kExitUnsupported);
    return function;
  };
  if (route == "dlsym") return LookUpDriver(by_dlsym);
  if (route != "cuGetProcAddress") Fail("no route is called " + route);

  const auto look_up =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(by_dlsym("", "cuGetProcAddress_v2"));
  return LookUpDriver([&](const char* name, const char* /*export_name*/) {
    void* function = nullptr;
    Expect(look_up(name, &function, kAskedVersion, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
    if (function == nullptr) Fail(std::string("cuGetProcAddress did not find ") + name);
    return function;
  });
}

std::map<std::string, Scenario> OwnScenarios() { return {}; }

}  // namespace gpu
