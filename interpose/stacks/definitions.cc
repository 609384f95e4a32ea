#include "interpose/stacks/definitions.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <numeric>

#include "base/sys.h"
#include "interpose/recorder/event_writer.h"

namespace truepeak::stacks {
namespace {

constinit Table parts;
constinit CachedTable paths;
constinit thread_local uint16_t previous_path __attribute__((tls_model("initial-exec"))) = 0;
constinit std::atomic<uint32_t> next_id = 1;
constinit std::atomic<uint32_t> taken_in_scope[kLastScope + 1] = {};

// The id of the part with this hash. A new id is shared with other threads only after `define` has
// put it in the trace, so a kill cannot leave a use without its definition.
uint32_t IdOf(uint32_t event_field, uint64_t hash, auto define) {
  const uint64_t key = Mix(Mix(KeyOfThisTrace(), event_field), hash);
  if (const uint64_t known = parts.Get(key)) return known;
  const uint32_t id = next_id++;
  define(id);
  parts.Set(key, id);
  return id;
}

uint32_t IdOfText(std::string_view text) {
  if (text.empty()) return 0;
  return IdOf(field::Event::kText, HashOf(text), [&](uint32_t id) {
    constexpr size_t kPartBytes = kMaxEventBytes - 16;
    // A text is cut after two events, a writer's limit: a second writer might use another stream.
    EventWriter writer;
    for (int i = 0; i < 2 && !text.empty(); ++i) {
      const std::string_view part(text.data(), std::min(text.size(), kPartBytes));
      EventMessage event(field::Event::kText);
      event.Uint(field::Text::kId, id).Bytes(field::Text::kPart, part);
      writer.Add(event);
      text.remove_prefix(part.size());
    }
  });
}

// The first of `count` new stack ids in a scope, or kNoStack if the scope has run out of ids.
StackId TakeStackIds(ScopeId scope, uint32_t count) {
  if (scope == kNoScope) return next_id.fetch_add(count);
  std::atomic<uint32_t>& taken = taken_in_scope[scope];
  if (taken >= kStacksPerScope) return kNoStack;
  const uint32_t first = taken.fetch_add(count) + 1;
  return first + count <= kStacksPerScope ? RootOf(scope) + first : kNoStack;
}

// Defines `calls`, outermost last, below `parent`, whose key is `key`.
[[gnu::noinline]] StackId DefinePath(StackId parent, uint64_t key, std::span<const CallId> calls) {
  constexpr size_t kCallsPerEvent = (kMaxEventBytes - 16) / 6;
  while (!calls.empty()) {
    const std::span<const CallId> outer = calls.last(std::min(calls.size(), kCallsPerEvent));
    const StackId first_id = TakeStackIds(ScopeOf(parent), outer.size());
    if (first_id == kNoStack) break;
    EventMessage event(field::Event::kCallPath);
    event.Uint(field::CallPath::kFirstId, first_id).Uint(field::CallPath::kParent, parent);
    std::for_each(outer.rbegin(), outer.rend(),
                  [&](CallId call) { event.Uint(field::CallPath::kCalls, call); });
    RecordEvent(event);
    for (size_t i = 0; i < outer.size(); ++i) {
      key = Mix(key, outer.rbegin()[i]);
      paths.Set(key, parent = first_id + i);
    }
    calls = calls.first(calls.size() - outer.size());
  }
  return parent;
}

}  // namespace

uint64_t HashOf(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

FileId IdOfFile(std::string_view path, std::string_view build_id) {
  return IdOf(field::Event::kCodeFile, Mix(HashOf(path), HashOf(build_id)), [&](uint32_t id) {
    const uint32_t path_id = IdOfText(path);
    struct stat status {};
    if (!path.empty()) sys::Stat(path.data(), &status);
    EventMessage event(field::Event::kCodeFile);
    event.Uint(field::CodeFile::kId, id)
        .Uint(field::CodeFile::kPath, path_id)
        .Uint(field::CodeFile::kSizeBytes, status.st_size)
        .Uint(field::CodeFile::kModifiedNs, sys::ModifiedNs(status))
        .Bytes(field::CodeFile::kBuildId, build_id);
    RecordEvent(event);
  });
}

CallId IdOfCall(uint32_t kind, std::string_view name, FileId file, uint64_t position) {
  const uint64_t hash = Mix(Mix(Mix(HashOf(name), kind), file), position);
  return IdOf(field::Event::kCall, hash, [&](uint32_t id) {
    const uint32_t name_id = IdOfText(name);
    EventMessage event(field::Event::kCall);
    event.Uint(field::Call::kId, id).Uint(field::Call::kKind, kind);
    if (name_id != 0) event.Uint(field::Call::kName, name_id);
    if (file != 0) event.Uint(field::Call::kFile, file).Uint(field::Call::kPosition, position);
    RecordEvent(event);
  });
}

uint64_t KeyOfStack(StackId parent, std::span<const CallId> calls) {
  return std::accumulate(calls.rbegin(), calls.rend(), Mix(KeyOfThisTrace(), parent), Mix);
}

StackId IdOfStack(StackId parent, std::span<const CallId> calls) {
  if (calls.empty()) return parent;
  if (const StackId known = paths.Get(KeyOfStack(parent, calls), previous_path)) return known;
  uint64_t key = KeyOfStack(parent, {});
  for (; !calls.empty(); calls = calls.first(calls.size() - 1)) {
    const StackId known = paths.Get(Mix(key, calls.back()), previous_path);
    if (known == 0) break;
    key = Mix(key, calls.back());
    parent = known;
  }
  return DefinePath(parent, key, calls);
}

bool IdsAreUsedUp() { return next_id.load(std::memory_order_relaxed) > kFirstScopedStack / 2; }

}  // namespace truepeak::stacks
