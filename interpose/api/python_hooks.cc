#include "interpose/api/python_hooks.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/sys.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/settings.h"
#include "interpose/runtime/thread_state.h"

namespace truepeak {

void InjectPythonHooks() {
  if (FindSymbol(RTLD_DEFAULT, "Py_IsInitialized") == nullptr) return;
  std::string_view library_folder = LibraryPath();
  library_folder.remove_suffix(Basename(library_folder).size());

  // No variable can be longer than the kernel's 128 KiB.
  static constinit FixedString<136 * 1024> entry;
  constexpr std::string_view kName = "PYTHONPATH=";
  entry << kName << library_folder << "truepeak/python/boot";
  const char* boot_folder = entry.c_str() + kName.size();
  const std::string_view existing = GetVariable("PYTHONPATH");
  if (existing.starts_with(boot_folder) || !sys::Exists(boot_folder)) return;
  if (!existing.empty()) entry << ":" << existing;
  const InternalScope internal;
  putenv(const_cast<char*>(entry.c_str()));
}

}  // namespace truepeak
