// Another tool's preloaded library, such as a GPU quota: it wraps two driver functions, finds the
// next ones with dlsym, and says on stderr each time that it is called.
// FORWARD_BY=handle makes it ask the driver's handle, and not RTLD_NEXT.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "loader.h"
#include "require.h"

namespace {

template <typename... Arguments>
CUresult Forward(const char* name, Arguments... arguments) {
  static thread_local bool inside = false;
  cuda_programs::Require(!inside, std::string("the interposer was called again from its ") + name);
  inside = true;
  std::fprintf(stderr, "interposed %s\n", name);
  const char* way = std::getenv("FORWARD_BY");
  const bool by_handle = way != nullptr && std::string_view(way) == "handle";
  const auto next = cuda_programs::Symbol<CUresult (*)(Arguments...)>(
      by_handle ? cuda_programs::OpenDriverLibrary() : RTLD_NEXT, name);
  const CUresult result = next(arguments...);
  inside = false;
  return result;
}

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* pointer, size_t size_bytes) {
  return Forward("cuMemAlloc_v2", pointer, size_bytes);
}

CUresult cuMemFree_v2(CUdeviceptr pointer) { return Forward("cuMemFree_v2", pointer); }
