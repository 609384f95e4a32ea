#include <sys/eventfd.h>
#include <unistd.h>

#include "actor/script.h"
#include "live_step.h"
#include "truepeak.h"

enum { kSemaphores = 4 };
static int semaphores[kSemaphores];

static void Begin(Script* script) { truepeak_step_begin(Word(script)); }

static void End(Script* script UNUSED) { truepeak_step_end(); }

static void LastStep(Script* script UNUSED) { Say("%s", LastStepAsJson()); }

static void Repeat(Script* script) {
  const size_t count = Number(script);
  const Script block = Block(script);
  for (size_t i = 0; i < count; ++i) Run(block);
}

static void Forever(Script* script) {
  const Script block = Block(script);
  while (true) Run(block);
}

static void SayWord(Script* script) { Say("%s", Word(script)); }

static void Pause(Script* script UNUSED) {
  Say("paused %d", getpid());
  char byte = 0;
  REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
}

// Descriptors, because they reach forked children and are neither heap nor mapping.
__attribute__((constructor)) static void OpenSemaphores(void) {
  for (int i = 0; i < kSemaphores; ++i) semaphores[i] = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
}

static int Semaphore(Script* script) {
  const size_t index = Number(script);
  REQUIRE(index < kSemaphores);
  return semaphores[index];
}

static void Post(Script* script) { REQUIRE(eventfd_write(Semaphore(script), 1) == 0); }

static void Await(Script* script) {
  eventfd_t value = 0;
  REQUIRE(eventfd_read(Semaphore(script), &value) == 0);
}

const Command kControlCommands[] = {
    {"begin", Begin},         // PHASE
    {"end", End},             //
    {"last_step", LastStep},  // Prints its live figures.
    {"repeat", Repeat},       // COUNT { ... }
    {"forever", Forever},     // { ... }
    {"try", Try},             // COMMAND
    {"say", SayWord},         // WORD
    {"pause", Pause},         // Prints "paused PID", and waits for a byte on standard input.
    {"post", Post},           // SEMAPHORE
    {"await", Await},         // SEMAPHORE
    {NULL, NULL},
};
