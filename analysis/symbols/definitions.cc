#include "analysis/symbols/definitions.h"

#include <algorithm>

#include "analysis/read/message_arena.h"

namespace truepeak {
namespace {

// Limits for damaged traces, in which long texts and deep stacks would multiply memory use.
constexpr size_t kMostTextBytes = 4096;
constexpr size_t kMostCallsInAStack = 1024;

}  // namespace

Definitions::Definitions(const TraceFile& file) : start_unix_ns_(file.process.start_unix_ns()) {
  MessageArena arena;
  for (const auto& [stream, locations] : file.chunks) {
    if (stream == kSummaryStream) continue;
    for (const ChunkLocation& location : locations) {
      if (location.is_plain) continue;
      trace::ChunkEvents& chunk = *arena.New<trace::ChunkEvents>();
      if (!ReadChunk(file, location, chunk)) continue;
      for (const trace::Event& event : chunk.events()) Add(event);
    }
  }
  std::ranges::stable_sort(paths_, {}, &Path::first_id);
}

void Definitions::Add(const trace::Event& event) {
  if (event.has_text()) {
    std::string& text = texts_[event.text().id()];
    text.append(event.text().part(), 0, kMostTextBytes - text.size());
  } else if (event.has_code_file() && event.code_file().build_id().size() <= kMostTextBytes) {
    files_[event.code_file().id()] = event.code_file();
  } else if (event.has_call()) {
    const trace::Call& call = event.call();
    calls_[call.id()] = {call.kind(), call.name(), call.file(), call.position()};
  } else if (event.has_call_path()) {
    const trace::CallPath& path = event.call_path();
    // A path's parent always has a lower id. Otherwise a damaged trace could make a loop.
    if (path.first_id() <= path.parent()) return;
    paths_.push_back({path.first_id(), path.parent(), path_calls_.size(),
                      static_cast<size_t>(path.calls_size())});
    path_calls_.insert(path_calls_.end(), path.calls().begin(), path.calls().end());
  }
}

std::vector<uint32_t> Definitions::CallsOf(StackId stack) const {
  std::vector<uint32_t> calls;
  while (stack != kNoStack) {
    const auto after = std::ranges::upper_bound(paths_, stack, {}, &Path::first_id);
    if (after == paths_.begin() || stack - after[-1].first_id >= after[-1].call_count ||
        calls.size() == kMostCallsInAStack) {
      calls.push_back(0);
      break;
    }
    const Path& path = after[-1];
    size_t left = stack - path.first_id + 1;
    while (left > 0 && calls.size() < kMostCallsInAStack) {
      calls.push_back(path_calls_[path.first_call + --left]);
    }
    stack = left == 0 ? path.parent : path.first_id;
  }
  std::ranges::reverse(calls);
  return calls;
}

Call Definitions::CallAt(uint32_t id) const {
  const auto found = calls_.find(id);
  if (found == calls_.end() || !trace::CallKind_IsValid(found->second.kind)) return {};
  const StoredCall& stored = found->second;
  Call call{stored.kind, TextAt(stored.name), {}, stored.position};
  if (const auto entry = files_.find(stored.file); entry != files_.end()) {
    const trace::CodeFile& file = entry->second;
    call.file = {TextAt(file.path()), file.build_id(), file.size_bytes(), file.modified_ns()};
    // The file was edited after the process started, so Python may have run an older text. A time
    // of 0 keeps its lines from being quoted.
    if (call.kind == trace::PYTHON_CALL && start_unix_ns_ != 0 &&
        file.modified_ns() > start_unix_ns_) {
      call.file.modified_ns = 0;
    }
  }
  return call;
}

std::vector<uint32_t> Definitions::AllCalls() const {
  std::vector<uint32_t> ids;
  ids.reserve(calls_.size());
  for (const auto& [id, call] : calls_) ids.push_back(id);
  return ids;
}

std::string Definitions::TextAt(uint32_t id) const {
  const auto found = texts_.find(id);
  return found != texts_.end() ? found->second : "";
}

}  // namespace truepeak
