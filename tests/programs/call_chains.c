// Allocates from places that are hard to unwind. Each block has a size of its own, in MiB.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "truepeak.h"

#define MIB ((size_t)1 << 20)
#define KEEP __attribute__((noinline))

static void* volatile kept;
static volatile int returns;

KEEP static void leaf(size_t size) {
  // NOLINTNEXTLINE(bugprone-signal-handler): the signal is raised by the program itself.
  kept = malloc(size);  // in leaf
  ++returns;
}

KEEP static void middle(size_t size) {
  leaf(size);  // in middle
  ++returns;
}

KEEP static void realigned(size_t size) {
  _Alignas(128) volatile char aligned[128];
  kept = alloca(size % 100 + 1);
  aligned[0] = 1;
  middle(size);
  returns += aligned[0];
}

KEEP static void large_frame(size_t size) {
  volatile char bytes[300000];
  bytes[0] = 1;
  middle(size);
  returns += bytes[0];
}

KEEP static void* in_thread(void* unused) {
  middle(4 * MIB);
  return unused;
}

KEEP static void in_handler(int signal) {
  middle(5 * MIB);
  returns += signal;
}

KEEP static void grow(void) { kept = realloc(malloc(10), 6 * MIB); }

KEEP static void map(void) {
  kept = mmap(NULL, 9 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Their unwind tables put the caller's frame far outside the stack, and at an address from nowhere.
void lies_about_its_size(size_t size, void (*call)(size_t));
void lies_about_rbp(size_t size, void (*call)(size_t));
__asm__(
    ".text\n"
    "lies_about_its_size: .cfi_startproc\n"
    "  push %rbp; .cfi_def_cfa_offset 4000000; call *%rsi; pop %rbp; ret; .cfi_endproc\n"
    "lies_about_rbp: .cfi_startproc\n"
    "  push %rbp; mov $-4096, %rbp; .cfi_def_cfa %rbp, 16; call *%rsi; pop %rbp; ret\n"
    ".cfi_endproc\n");

static void through_generated_code(size_t size) {
  // push %rbp; call *%rsi; pop %rbp; ret
  static const unsigned char kCode[] = {0x55, 0xff, 0xd6, 0x5d, 0xc3};
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, kCode, sizeof kCode);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  ((void (*)(size_t, void (*)(size_t)))page)(size, middle);
}

static void in_scopes(void) {
  truepeak_scope_push("server");
  truepeak_scope_push("model-a");
  middle(3 * MIB);
  truepeak_scope_pop();
  middle(2 * MIB);
  truepeak_scope_pop();
  middle(MIB);
}

static void in_plugins(char** paths) {
  for (; *paths != NULL; ++paths) {
    void* plugin = dlopen(*paths, RTLD_NOW);
    kept = ((void* (*)(void))dlsym(plugin, "entry"))();
    dlclose(plugin);
  }
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  if (strcmp(scene, "scopes") == 0) {
    in_scopes();
  } else if (strcmp(scene, "plugins") == 0) {
    in_plugins(argv + 2);
  } else if (strcmp(scene, "sizes") == 0) {
    middle(65535);
    leaf(65536);
  } else if (strcmp(scene, "repeat") == 0) {
    for (int i = atoi(argv[2]); i > 0; --i, free(kept)) middle(MIB);
  } else if (strcmp(scene, "fork") == 0) {
    for (int i = 0; i < 2; ++i) {
      middle((i + 1) * MIB);
      if (i == 0 && fork() != 0) break;
    }
    wait(NULL);
  } else {
    middle(MIB);  // in main
    realigned(2 * MIB);
    large_frame(3 * MIB);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    grow();
    map();
    lies_about_its_size(8 * MIB, middle);
    lies_about_rbp(9 * MIB, leaf);
    through_generated_code(10 * MIB);
  }
  return 0;
}
