#include "analysis/causes/definitions.h"

#include <algorithm>

#include "analysis/message_arena.h"

namespace truepeak {

Definitions::Definitions(const TraceFile& file) : start_unix_ns_(file.process.start_unix_ns()) {
  MessageArena arena;
  for (const auto& [stream, locations] : file.chunks) {
    if (stream == kSummaryStream) continue;
    for (const ChunkLocation& location : locations) {
      trace::ChunkEvents& chunk = *arena.New<trace::ChunkEvents>();
      if (!ReadChunk(file, location, chunk)) continue;
      for (const trace::Event& event : chunk.events()) Add(event);
    }
  }
}

void Definitions::Add(const trace::Event& event) {
  if (event.has_text()) {
    texts_[event.text().id()] += event.text().part();
  } else if (event.has_code_file()) {
    files_[event.code_file().id()] = event.code_file();
  } else if (event.has_call()) {
    calls_[event.call().id()] = event.call();
  } else if (event.has_call_path()) {
    StackId parent = event.call_path().parent();
    StackId id = event.call_path().first_id();
    for (const uint32_t call : event.call_path().calls()) {
      // This keeps a damaged trace from making a loop.
      if (id <= parent) return;
      nodes_[id] = {parent, call};
      parent = id++;
    }
  }
}

std::vector<uint32_t> Definitions::CallsOf(StackId stack) const {
  std::vector<uint32_t> calls;
  while (stack != kNoStack) {
    const auto found = nodes_.find(stack);
    const Node node = found != nodes_.end() ? found->second : Node{kNoStack, 0};
    calls.push_back(node.call);
    stack = node.parent;
  }
  std::ranges::reverse(calls);
  return calls;
}

Call Definitions::CallAt(uint32_t id) const {
  const auto found = calls_.find(id);
  if (found == calls_.end() || !trace::CallKind_IsValid(found->second.kind())) return {};
  const trace::Call& stored = found->second;
  Call call{stored.kind(), TextAt(stored.name()), {}, stored.position()};
  if (const auto entry = files_.find(stored.file()); entry != files_.end()) {
    const trace::CodeFile& file = entry->second;
    call.file = {TextAt(file.path()), file.build_id(), file.size_bytes(), file.modified_ns()};
    // The recorder saw it only when it was first in a stack, and Python may have read it before.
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
