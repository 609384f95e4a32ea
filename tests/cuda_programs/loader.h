// Questions to the dynamic loader.

#pragma once

#include <dlfcn.h>

#include <string>

#include "require.h"

namespace cuda_programs {

inline constexpr const char* kDriverLibrary = "libcuda.so.1";

inline void* OpenDriverLibrary() {
  void* library = dlopen(kDriverLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Fail(dlerror());
  return library;
}

template <typename Function = void*>
Function Symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  Require(address != nullptr, std::string("dlsym did not find ") + name);
  return reinterpret_cast<Function>(address);
}

// "FILE:SYMBOL", as far as the loader knows them, or "null".
inline std::string Describe(const void* address) {
  if (address == nullptr) return "null";
  Dl_info info{};
  if (dladdr(address, &info) == 0) return ":";
  const std::string path = info.dli_fname;
  return path.substr(path.rfind('/') + 1) + ":" + (info.dli_sname != nullptr ? info.dli_sname : "");
}

}  // namespace cuda_programs
