#include "tools/html/stack_table.h"

namespace truepeak::html {
namespace {

// In the order of FRAME_STYLES in page/data.js.
enum FrameStyle : int64_t { kOwnCode, kLibraryCode, kLabel, kNote };

FrameStyle StyleOf(const StackFrame& frame) {
  if (frame.is_code()) return frame.library ? kLibraryCode : kOwnCode;
  return frame.kind == trace::OMITTED_CALLS ? kNote : kLabel;
}

}  // namespace

template <size_t kWidth>
int64_t StackTable::Add(const std::array<int64_t, kWidth>& row, Rows<kWidth>& rows) {
  // An upper bound on the packed size of a cell, for as many rows as a page has room for.
  constexpr size_t kCellBytes = 5;
  const auto [entry, is_new] = rows.numbers.try_emplace(row, std::ssize(rows.columns[0]));
  if (is_new) {
    for (size_t i = 0; i < kWidth; ++i) rows.columns[i].push_back(row[i]);
    size_bytes_ += kWidth * kCellBytes;
  }
  return entry->second;
}

int64_t StackTable::AddText(const std::string& text) {
  const auto [entry, is_new] = text_numbers_.try_emplace(text, std::ssize(texts_));
  if (is_new) size_bytes_ += PageBytes(texts_.emplace_back(PageText(text))) + 1;
  return entry->second;
}

int64_t StackTable::AddFrame(const std::string& title, const StackFrame& frame) {
  return Add({AddText(title), AddText(frame.file.empty() ? frame.binary : frame.file),
              AddText(frame.source), StyleOf(frame)},
             frames_);
}

int64_t StackTable::AddPath(const std::vector<const StackFrame*>& frames, FrameNumbers& numbers) {
  int64_t node = -1;
  for (const StackFrame* frame : frames) {
    const auto [entry, is_new] = numbers.try_emplace(frame);
    if (is_new) entry->second = AddFrame(frame->Title(), *frame);
    node = Add({node, entry->second}, nodes_);
  }
  return node;
}

int64_t StackTable::AddLabel(const Holder& holder) {
  const StackFrame nowhere;
  return AddFrame(holder.label, holder.cause.place != nullptr ? *holder.cause.place : nowhere);
}

int64_t StackTable::AddStack(const std::vector<const StackFrame*>& all,
                             const std::vector<const StackFrame*>& folded, FrameNumbers& numbers) {
  return Add({AddPath(all, numbers), AddPath(folded, numbers)}, stacks_);
}

Json StackTable::ToJson() const {
  return {{"texts", texts_},
          {"frames",
           {{"title", Pack(frames_.columns[0])},
            {"file", Pack(frames_.columns[1])},
            {"source", Pack(frames_.columns[2])},
            {"style", Pack(frames_.columns[3])}}},
          {"nodes", {{"parent", Pack(nodes_.columns[0])}, {"frame", Pack(nodes_.columns[1])}}},
          {"stacks", {{"all", Pack(stacks_.columns[0])}, {"folded", Pack(stacks_.columns[1])}}}};
}

}  // namespace truepeak::html
