#include <dlfcn.h>

#include <string_view>

#include "base/fixed_string.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/loader/symbols.h"
#include "interpose/nvidia/monitors/monitors.h"
#include "interpose/runtime/settings.h"

namespace truepeak::monitors::cupti {
namespace {

// The path of a loaded library whose file name starts with `name`; empty if there is none.
std::string_view LoadedPath(std::string_view name) {
  const auto object = loaded_objects::FirstThat(
      [&](const dl_phdr_info& one) { return Basename(one.dlpi_name).starts_with(name); });
  return object ? object->dlpi_name : "";
}

template <typename... Parts>
void* Open(Parts... parts) {
  static constinit Path path;
  (path.Clear() << ... << parts);
  return OpenLibrary(path.c_str(), RTLD_LAZY);
}

void* Search(std::string_view name, std::string_view runtime_folder) {
  // Prefer the CUPTI beside the CUDA runtime: if the program loads CUPTI later, the loader gives it
  // the copy that we opened. The three folders are the layouts of a toolkit or CUDA 13's wheels, of
  // CUDA 12's wheels, and of NVIDIA's installer.
  for (const char* relative : {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/"}) {
    if (runtime_folder.empty()) break;
    if (void* library = Open(runtime_folder, relative, name)) return library;
  }
  if (void* library = Open(name)) return library;
  for (const std::string_view toolkit : {GetVariable("CUDA_HOME"), {"/usr/local/cuda"}}) {
    if (toolkit.empty()) continue;
    for (const char* relative : {"/lib64/", "/extras/CUPTI/lib64/"}) {
      if (void* library = Open(toolkit, relative, name)) return library;
    }
  }
  return nullptr;
}

}  // namespace

void* OpenCupti() {
  if (const std::string_view loaded = LoadedPath("libcupti"); !loaded.empty()) return Open(loaded);

  std::string_view runtime = LoadedPath("libcudart");
  // Prefer the CUPTI of the loaded runtime's release, which the driver is known to support.
  const bool prefer_12 = Basename(runtime).find(".so.12") != std::string_view::npos;
  runtime.remove_suffix(Basename(runtime).size());
  void* library = Search(prefer_12 ? "libcupti.so.12" : "libcupti.so.13", runtime);
  return library != nullptr ? library
                            : Search(prefer_12 ? "libcupti.so.13" : "libcupti.so.12", runtime);
}

}  // namespace truepeak::monitors::cupti
