// Allocates at each stage before and after main, and frees nothing. Built twice: as a library,
// whose constructor runs before the recorder's, and as a program that links it.

#include <stdlib.h>

#include "truepeak.h"

static void* volatile block;

#ifdef AS_LIBRARY

__attribute__((constructor)) static void OnLoad(void) { block = malloc(20); }
__attribute__((destructor)) static void OnUnload(void) { block = malloc(600000); }

#else

static void BeforeLibc(void) { block = malloc(1); }
__attribute__((section(".preinit_array"), used)) static void (*const kFirst)(void) = BeforeLibc;

__attribute__((constructor)) static void BeforeMain(void) { block = malloc(300); }
static void AtExit(void) { block = malloc(4000); }
__attribute__((destructor)) static void AfterMain(void) { block = malloc(50000); }

int main(void) {
  truepeak_step_begin("train");
  truepeak_step_end();
  return atexit(AtExit);
}

#endif
