// usage: deep_host now|lazy|ordinary|dlmopen PLUGIN use|describe|reload|sizes|fork
//
// Opens a build of deep_plugin.c. `now` and `lazy` are with RTLD_DEEPBIND.

#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"
#include "truepeak.h"

#define STEP(statement) (truepeak_step_begin("train"), (statement), truepeak_step_end())

const char* Name(void) { return "host"; }

static bool Is(const char* word, const char* wanted) { return strcmp(word, wanted) == 0; }

static void* Open(const char* how, const char* path) {
  const int flags =
      (Is(how, "lazy") ? RTLD_LAZY : RTLD_NOW) | (Is(how, "ordinary") ? 0 : RTLD_DEEPBIND);
  void* plugin = Is(how, "dlmopen") ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW) : dlopen(path, flags);
  if (plugin == NULL) Die(dlerror());
  return plugin;
}

static void* Find(void* plugin, const char* name) {
  void* function = dlsym(plugin, name);
  REQUIRE(function != NULL && dlerror() == NULL);
  return function;
}

static void Use(void* plugin) {
  void* (*take)(size_t) = Find(plugin, "Take");
  void (*release)(void*) = Find(plugin, "Release");
  void (*churn_in_dependency)(size_t) = Find(plugin, "ChurnInDependency");
  void (*churn_through_pointer)(size_t) = Find(plugin, "ChurnThroughPointer");
  void (*map_and_unmap)(size_t) = Find(plugin, "MapAndUnmap");
  STEP(release(take(1000)));
  STEP(free(take(2000)));
  STEP(release(malloc(3000)));
  STEP(churn_in_dependency(4000));
  STEP(churn_through_pointer(5000));
  STEP(map_and_unmap(1 << 20));
}

// Prints whose Name the plugin calls, and the protection of each of its mappings.
static void Describe(void* plugin) {
  const char* (*call_name)(void) = Find(plugin, "CallName");
  Say("%s", call_name());
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[4200]; fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, "/deep_plugin") != NULL) Say("%.4s", strchr(line, ' ') + 1);
  }
  fclose(maps);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const char* action = argv[3];
  if (Is(action, "reload")) {
    for (int i = 0; i < 3; ++i) STEP(dlclose(Open(argv[1], argv[2])));
    return 0;
  }
  void* plugin = Open(argv[1], argv[2]);
  if (Is(action, "use")) {
    Use(plugin);
  } else if (Is(action, "describe")) {
    Describe(plugin);
  } else {
    size_t (*usable_size)(size_t) = Find(plugin, "UsableSize");
    if (Is(action, "fork") && fork() != 0) wait(NULL);
    Say("%zu %zu", malloc_usable_size(malloc(100)), usable_size(100));
  }
}
