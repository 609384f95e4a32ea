#pragma once

#include <dlfcn.h>

#include <atomic>

namespace gpu {

using Dlsym = void* (*)(void* handle, const char* name);

// glibc's own, for a library that exports a dlsym. It takes no lock, so a constructor may call it.
inline Dlsym LibcDlsym() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is constinit.
  static constinit std::atomic<void*> function = nullptr;
  if (function == nullptr) function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return reinterpret_cast<Dlsym>(function.load());
}

}  // namespace gpu
