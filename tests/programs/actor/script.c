#include "actor/script.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { kSlots = 1024, kMaxWords = 1 << 18, kMaxScriptBytes = 1 << 21 };
// No call that the actor makes can set this.
enum { kUntouchedErrno = EDOM };

static _Thread_local bool trying;

const char* Word(Script* script) {
  REQUIRE(script->next < script->end);
  return *script->next++;
}

size_t Number(Script* script) {
  const char* word = Word(script);
  char* rest = NULL;
  const size_t number = strtoull(word, &rest, 10);
  if (*rest != '\0') Die(word);
  return number;
}

char** Slot(Script* script) {
  static char* slots[kSlots];
  const size_t index = Number(script);
  REQUIRE(index < kSlots);
  return &slots[index];
}

Script Block(Script* script) {
  REQUIRE(strcmp(Word(script), "{") == 0);
  char* const* first = script->next;
  for (int depth = 1; depth > 0;) {
    const char* word = Word(script);
    depth += (word[0] == '{') - (word[0] == '}');
  }
  return (Script){first, script->next - 1};
}

static const Command* FindCommand(const char* name) {
  static const Command* const kTables[] = {kHeapCommands,   kMappingCommands, kControlCommands,
                                           kThreadCommands, kProcessCommands, NULL};
  for (const Command* const* table = kTables; *table != NULL; ++table) {
    for (const Command* command = *table; command->name != NULL; ++command) {
      if (strcmp(command->name, name) == 0) return command;
    }
  }
  Die(name);
}

void Run(Script script) {
  while (script.next < script.end) FindCommand(Word(&script))->run(&script);
}

void Try(Script* script) {
  trying = true;
  errno = kUntouchedErrno;
  FindCommand(Word(script))->run(script);
  trying = false;
}

bool Outcome(bool succeeded) {
  if (!trying) {
    REQUIRE(succeeded);
  } else {
    Say("%s %s", succeeded ? "ok" : "failed",
        errno == kUntouchedErrno ? "untouched" : strerrorname_np(errno));
  }
  return succeeded;
}

int main(int argc, char** argv) {
  static char text[kMaxScriptBytes];
  static char* words[kMaxWords];
  char* text_end = text;
  for (int i = 1; i < argc; ++i) {
    REQUIRE(strlen(argv[i]) + 2 <= (size_t)(text + sizeof text - text_end));
    text_end = stpcpy(stpcpy(text_end, argv[i]), " ");
  }
  size_t count = 0;
  for (char* word = strtok(text, " \n"); word != NULL; word = strtok(NULL, " \n")) {
    REQUIRE(count < kMaxWords);
    words[count++] = word;
  }
  Run((Script){words, words + count});
  return 0;
}
