#include "interpose/loader/library_path.h"

#include <dlfcn.h>

#include "interpose/runtime/settings.h"

namespace truepeak {

std::string_view LibraryPath() {
  static constinit Path path;
  if (Dl_info self; path.empty() && dladdr(reinterpret_cast<void*>(&LibraryPath), &self) != 0) {
    MakeAbsolute(self.dli_fname, &path);
  }
  return path.view();
}

}  // namespace truepeak
