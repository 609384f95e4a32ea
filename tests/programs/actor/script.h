// The actor makes the libc calls that its arguments spell out, and no others:
//
//   actor 'begin train  malloc 0 1000  on 1 { free 0 }  end'
//
// A test can so keep what is planted beside what it expects. Each *_commands.c ends with a table of
// its commands. A SLOT is a number that names a pointer. A call that fails ends the program, unless
// it comes after `try`.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "support.h"

#define UNUSED __attribute__((unused))

// The words that are still to be read.
typedef struct {
  char* const* next;
  char* const* end;
} Script;

typedef struct {
  const char* name;
  void (*run)(Script*);
} Command;

// Each ends with an empty entry.
extern const Command kControlCommands[];
extern const Command kHeapCommands[];
extern const Command kMappingCommands[];
extern const Command kProcessCommands[];
extern const Command kThreadCommands[];

const char* Word(Script* script);
size_t Number(Script* script);
char** Slot(Script* script);
// The words between a pair of braces.
Script Block(Script* script);

void Run(Script script);
// Runs one command, and prints whether its call succeeded and what errno is afterwards.
void Try(Script* script);
// Takes the result of a command's call, straight after it. Returns `succeeded`.
bool Outcome(bool succeeded);
