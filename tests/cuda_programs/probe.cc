// Looks for CUDA the way that programs with optional GPU support do, and prints what it finds.

#include <dlfcn.h>

#include <iostream>

#include "loader.h"

namespace {

void Probe(const char* label, void* handle) {
  for (const char* name : {"cuInit", "cuMemAlloc_v2", "cuMemFreeHost", "cuMemAllocAsync_ptsz",
                           "cuCtxDestroy_v2", "cuGetProcAddress", "cuGetProcAddress_v2"}) {
    const bool found = dlsym(handle, name) != nullptr;
    const bool error = dlerror() != nullptr;
    std::cout << label << ' ' << name << (found ? " found" : " missing")
              << (error ? " with an error" : "") << '\n';
  }
}

void ProbeGlobalScope() {
  Probe("default", RTLD_DEFAULT);
  Probe("next", RTLD_NEXT);
  Probe("program", dlopen(nullptr, RTLD_NOW));
  Probe("libc", dlopen("libc.so.6", RTLD_NOW));
}

}  // namespace

int main() {
  ProbeGlobalScope();
  const bool loaded = dlopen(cuda_programs::kDriverLibrary, RTLD_NOW | RTLD_NOLOAD) != nullptr;
  std::cout << (loaded ? "driver loaded unasked\n" : "driver not loaded\n");

  void* driver = dlopen(cuda_programs::kDriverLibrary, RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) {
    std::cout << dlerror() << '\n';
  } else {
    Probe("driver", driver);
  }
  ProbeGlobalScope();
}
