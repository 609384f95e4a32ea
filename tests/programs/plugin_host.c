// usage: plugin_host LIBRARY [ARGUMENT]...
//
// Runs a library's main. Like Python, it is a C program that gets a C++ runtime late and privately.

#include <dlfcn.h>
#include <stddef.h>

#include "support.h"

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) Die(dlerror());
  int (*library_main)(int, char**) = dlsym(library, "main");
  REQUIRE(library_main != NULL);
  return library_main(argc - 1, argv + 1);
}
