// A PLACE is a SLOT and an offset in bytes. A PROTECTION is letters out of "rwx", or "-".
// A BACKING is "private" or "shared", which are anonymous, or "private_file" or "shared_file" and
// an offset into the file that was opened last.

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actor/script.h"

static int file = -1;

static char* Place(Script* script) {
  char* start = *Slot(script);
  return start + Number(script);
}

static int Protection(Script* script) {
  const char* letters = Word(script);
  return (strchr(letters, 'r') ? PROT_READ : 0) | (strchr(letters, 'w') ? PROT_WRITE : 0) |
         (strchr(letters, 'x') ? PROT_EXEC : 0);
}

static void* MapBacking(Script* script, void* address, int flags) {
  const size_t size_bytes = Number(script);
  const int protection = Protection(script);
  const char* backing = Word(script);
  flags |= strstr(backing, "shared") ? MAP_SHARED : MAP_PRIVATE;
  if (strstr(backing, "_file")) {
    return mmap64(address, size_bytes, protection, flags, file, Number(script));
  }
  return mmap(address, size_bytes, protection, flags | MAP_ANONYMOUS, -1, 0);
}

static void Open(Script* script) {
  file = open(Word(script), O_RDWR | O_CLOEXEC);
  Outcome(file >= 0);
}

static void Map(Script* script) {
  char** slot = Slot(script);
  void* address = MapBacking(script, NULL, 0);
  if (Outcome(address != MAP_FAILED)) *slot = address;
}

static void MapFixed(Script* script) {
  void* place = Place(script);
  Outcome(MapBacking(script, place, MAP_FIXED) == place);
}

static void Unmap(Script* script) {
  void* place = Place(script);
  Outcome(munmap(place, Number(script)) == 0);
}

static void Protect(Script* script) {
  void* place = Place(script);
  const size_t size_bytes = Number(script);
  Outcome(mprotect(place, size_bytes, Protection(script)) == 0);
}

static void Remap(Script* script) {
  char** slot = Slot(script);
  const size_t old_bytes = Number(script);
  void* address = mremap(*slot, old_bytes, Number(script), MREMAP_MAYMOVE);
  if (Outcome(address != MAP_FAILED)) *slot = address;
}

static void MoveWith(Script* script, int flags) {
  void* from = Place(script);
  const size_t old_bytes = Number(script);
  void* to = Place(script);
  Outcome(mremap(from, old_bytes, Number(script), MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) == to);
}

static void Move(Script* script) { MoveWith(script, 0); }
static void MoveAndKeep(Script* script) { MoveWith(script, MREMAP_DONTUNMAP); }

// The kernel puts nothing this far from the heap and the libraries, so a hole stays a hole, and a
// fixed mapping over it cannot land on someone else's.
static void Vacant(Script* script) { *Slot(script) = (char*)0x200000000000; }

const Command kMappingCommands[] = {
    {"open", Open},                  // PATH
    {"map", Map},                    // SLOT BYTES PROTECTION BACKING
    {"map_fixed", MapFixed},         // PLACE BYTES PROTECTION BACKING
    {"unmap", Unmap},                // PLACE BYTES
    {"protect", Protect},            // PLACE BYTES PROTECTION
    {"remap", Remap},                // SLOT OLD_BYTES NEW_BYTES
    {"move", Move},                  // PLACE OLD_BYTES PLACE NEW_BYTES
    {"move_and_keep", MoveAndKeep},  // PLACE BYTES PLACE BYTES
    {"vacant", Vacant},              // SLOT: points it at unmapped addresses.
    {NULL, NULL},
};
