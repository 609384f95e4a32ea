#include "interpose/stacks/names.h"

#include <cstring>
#include <mutex>

#include "base/sys.h"
#include "interpose/runtime/export.h"
#include "interpose/runtime/locks.h"
#include "interpose/stacks/definitions.h"

namespace truepeak::stacks {
namespace {

constexpr size_t kMaxNameBytes = 300;

constinit Table by_text;
constinit Table by_object;

// Null if there is no room.
char* Allocate(size_t size_bytes) {
  constexpr size_t kChunkBytes = 64 << 10;
  constexpr size_t kMaxChunks = 256;
  static constinit SpinLock lock;
  static constinit char* chunks[kMaxChunks] = {};
  static constinit size_t used_bytes = 0;

  const sys::SignalBlock no_signals;
  const std::lock_guard held(lock);
  const size_t index = (used_bytes + size_bytes) / kChunkBytes;
  if (index >= kMaxChunks) return nullptr;
  if (chunks[index] == nullptr) chunks[index] = static_cast<char*>(sys::MapMemory(kChunkBytes));
  if (chunks[index] == nullptr) return nullptr;
  const size_t start = std::max(used_bytes, index * kChunkBytes);
  used_bytes = start + size_bytes;
  return chunks[index] + start % kChunkBytes;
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

// These two are for python/truepeak/_recorder.py.

TRUEPEAK_EXPORT void truepeak_name_object(const void* object, const char* name) {
  SetName(object, name);
}

// A weak reference's callback, which is given that reference.
TRUEPEAK_EXPORT void truepeak_forget_object(const void* object, const void*) {
  SetName(object, nullptr);
}

}  // namespace truepeak::stacks
