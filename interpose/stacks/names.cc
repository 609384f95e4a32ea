#include "interpose/stacks/names.h"

#include <cstring>

#include "interpose/runtime/export.h"
#include "interpose/runtime/fork_safety.h"
#include "interpose/stacks/definitions.h"

namespace truepeak::stacks {
namespace {

constexpr size_t kMaxNameBytes = 300;

constinit Table by_text;
constinit Table by_object;

// Memory for a name, which is never freed. Null if there is no room.
char* Allocate(size_t size_bytes) {
  constexpr size_t kChunkBytes = 64 << 10;
  static constinit std::atomic<char*> chunks[256] = {};
  static constinit std::atomic<size_t> used_bytes = 0;
  const size_t start = used_bytes.fetch_add(size_bytes);
  if (start >= kChunkBytes * std::size(chunks)) return nullptr;
  // The margin is for a name that starts near the end of its chunk.
  char* chunk = MapOnce(chunks[start / kChunkBytes], kChunkBytes + kMaxNameBytes,
                        /*is_for_children_too=*/true);
  return chunk != nullptr ? chunk + start % kChunkBytes : nullptr;
}

uint64_t KeyOf(const void* object) { return Mix(0, reinterpret_cast<uintptr_t>(object)); }

}  // namespace

const char* Keep(std::string_view name) {
  name = {name.data(), std::min(name.size(), kMaxNameBytes)};
  const uint64_t key = HashOf(name);
  if (const uint64_t known = by_text.Get(key)) return reinterpret_cast<const char*>(known);
  char* copy = Allocate(name.size() + 1);
  if (copy == nullptr) return "...";
  std::memcpy(copy, name.data(), name.size());
  by_text.Set(key, reinterpret_cast<uintptr_t>(copy));
  return copy;
}

const char* NameOf(const void* object) {
  return reinterpret_cast<const char*>(by_object.Get(KeyOf(object)));
}

void SetName(const void* object, const char* name) {
  by_object.Set(KeyOf(object), name != nullptr ? reinterpret_cast<uintptr_t>(Keep(name)) : 0);
}

// The exports below are for python/truepeak/_recorder.py.

TRUEPEAK_EXPORT void truepeak_name_object(const void* object, const char* name) {
  SetName(object, name);
}

// Serves as a weak reference's callback, so its second argument is that reference.
TRUEPEAK_EXPORT void truepeak_forget_object(const void* object, const void*) {
  SetName(object, nullptr);
}

}  // namespace truepeak::stacks
