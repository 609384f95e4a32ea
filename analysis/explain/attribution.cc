#include "analysis/explain/attribution.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/explain/repeated_layers.h"
#include "analysis/symbols/libraries.h"

namespace truepeak {
namespace {

constexpr const char* kOutsideAnyScope = "outside any scope";

StackFrame Note(std::string text) {
  StackFrame frame;
  frame.name = std::move(text);
  return frame;
}

std::vector<StackFrame> NativeFrames(const Call& call, const symbols::Places& places) {
  const bool library = IsLibraryBinary(call.file.path);
  const std::string address = absl::StrCat("0x", absl::Hex(call.position));
  std::vector<StackFrame> frames;
  for (const symbols::Place& place : places.places()) {
    frames.push_back(
        {call.kind, place.function().empty() ? address : place.function(), place.file(),
         place.line(), place.source(), call.file.path,
         library || place.installed() || IsLibraryFunction(place.function(), place.file()),
         place.source_hash()});
  }
  if (frames.empty()) frames.push_back({call.kind, address, "", 0, "", call.file.path, library});
  return frames;
}

StackFrame PythonFrame(const Call& call, const symbols::Places& places, bool runs_own_command) {
  const symbols::Place& place =
      places.places().empty() ? symbols::Place::default_instance() : places.places(0);
  const bool library = call.file.path == "<string>"
                           ? !runs_own_command || IsGeneratedFunction(call.name)
                           : place.installed() || IsLibraryPython(call.file.path);
  return {.kind = call.kind,
          .name = call.name,
          .file = call.file.path,
          .line = static_cast<uint32_t>(call.position),
          .source = place.source(),
          .binary = "",
          .library = library,
          .source_hash = place.source_hash(),
          .calls_closure = place.calls_closure()};
}

}  // namespace

Attribution::Attribution(const TraceFile& file, Symbols& symbols, bool library_frames)
    : file_(file),
      symbols_(symbols),
      library_frames_(library_frames),
      has_stacks_(file.process.stacks() != trace::NO_STACKS),
      runs_own_command_(RunsOwnCommand(file.process)),
      stackless_(Note(file.process.stacks() == trace::LARGE_STACKS ? "small blocks"
                                                                   : "blocks without a stack")),
      cuda_pools_(Note("CUDA memory pools")),
      not_kept_(Note("holders that the summary has not kept")) {}

std::vector<Holder> Attribution::Group(const Snapshot& snapshot, Grouping grouping) {
  std::vector<Holder> holders = GroupEachLayer(snapshot, grouping);
  if (grouping == Grouping::kLine) holders = JoinRepeatedLayers(std::move(holders));
  std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
  return holders;
}

std::vector<Holder> Attribution::GroupEachLayer(const Snapshot& snapshot, Grouping grouping) {
  std::map<std::string, Holder> by_key;
  // With --stacks none, only blocks inside a scope get a stack, so the rest are outside any scope.
  // The heap is an exception, since its small blocks never record their scope.
  const bool stackless_is_outside =
      !has_stacks_ && grouping == Grouping::kScope && snapshot.series != kHostHeap;
  for (const Holding& holding : snapshot.holdings) {
    Holder described = Describe(holding.stack, grouping);
    if (described.stackless && stackless_is_outside) {
      described.label = kOutsideAnyScope;
      described.stackless = false;
    }
    Holder& holder = by_key.try_emplace(KeyOf(described), std::move(described)).first->second;
    holder.bytes += holding.bytes;
    holder.count += holding.count;
  }
  std::vector<Holder> holders;
  holders.reserve(by_key.size());
  for (auto& [key, holder] : by_key) holders.push_back(std::move(holder));
  return holders;
}

Holder Attribution::Describe(StackId stack, Grouping grouping) {
  if (grouping != Grouping::kLine) return DescribeAnew(stack, grouping);
  const auto [known, is_new] = lines_.try_emplace(stack);
  if (is_new) known->second = DescribeAnew(stack, grouping);
  return known->second;
}

Holder Attribution::DescribeAnew(StackId stack, Grouping grouping) {
  Holder holder;
  // With --stacks none, a stack holds nothing but scopes.
  if (!has_stacks_ && grouping != Grouping::kScope && stack != kCudaPools) stack = kNoStack;
  const std::vector<const StackFrame*> frames = AllFrames(stack);
  if (stack == kNoStack || stack == kCudaPools || stack == kHoldersNotKept) {
    holder.label = frames.front()->name;
    holder.stackless = stack == kNoStack;
    return holder;
  }
  Cause cause = CauseOf(frames, library_frames_);
  switch (grouping) {
    case Grouping::kLine:
      cause.scope.clear();
      holder.label = cause.Label();
      break;
    case Grouping::kLayer:
      cause = {nullptr, cause.layer, cause.pass, cause.operation, ""};
      holder.label = cause.Label("outside any layer");
      break;
    case Grouping::kScope:
      cause = {nullptr, "", "", "", cause.scope};
      holder.label = cause.scope.empty() ? kOutsideAnyScope : cause.scope;
      break;
    case Grouping::kStack:
      holder.frames = ShownFrames(stack);
      holder.label = absl::StrJoin(holder.frames, " > ",
                                   [](std::string* out, auto* frame) { *out += frame->Title(); });
      break;
  }
  holder.cause = std::move(cause);
  return holder;
}

std::vector<const StackFrame*> Attribution::AllFrames(StackId stack) {
  if (stack == kNoStack) return {&stackless_};
  if (stack == kCudaPools) return {&cuda_pools_};
  if (stack == kHoldersNotKept) return {&not_kept_};
  std::vector<const StackFrame*> frames;
  if (!definitions_) definitions_.emplace(file_);
  for (const uint32_t call : definitions_->CallsOf(stack)) {
    for (const StackFrame& frame : FramesOfCall(call)) frames.push_back(&frame);
  }
  return frames;
}

std::vector<const StackFrame*> Attribution::ShownFrames(StackId stack) {
  std::vector<const StackFrame*> frames = AllFrames(stack);
  if (library_frames_) return frames;
  const StackFrame* place = CauseOf(frames, /*library_frames=*/false).place;
  std::erase_if(frames, [&](const StackFrame* frame) { return frame->library && frame != place; });
  return frames;
}

const std::vector<StackFrame>& Attribution::FramesOfCall(uint32_t id) {
  std::vector<StackFrame>& frames = frames_[id];
  if (!frames.empty()) return frames;
  const Call call = definitions_->CallAt(id);
  if (call.kind == trace::NATIVE_CALL) {
    frames = NativeFrames(call, symbols_.Of(call));
  } else if (call.kind == trace::PYTHON_CALL) {
    frames = {PythonFrame(call, symbols_.Of(call), runs_own_command_)};
  } else {
    frames = {Note(call.kind == trace::OMITTED_CALLS    ? "..."
                   : call.kind == trace::BACKWARD_LABEL ? "backward"
                                                        : call.name)};
    frames.front().kind = call.kind;
  }
  return frames;
}

std::string KeyOf(const Holder& holder) {
  const Cause& cause = holder.cause;
  std::string key = absl::StrCat(holder.label, "\n", cause.scope, "\n", cause.layer);
  if (cause.place != nullptr) absl::StrAppend(&key, "\n", cause.place->file, cause.place->binary);
  for (const StackFrame* frame : holder.frames) absl::StrAppend(&key, "\n", frame->file);
  return key;
}

}  // namespace truepeak
