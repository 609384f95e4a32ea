#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/explain/attribution.h"
#include "tools/html/encoding.h"

namespace truepeak::html {

// The page's texts, frames and stacks. Each is stored once, for all steps and processes.
class StackTable {
 public:
  // The number of each frame that has been added. It may live only as long as those frames.
  using FrameNumbers = absl::flat_hash_map<const StackFrame*, int64_t>;

  // AddLabel and AddStack return the number by which the page refers to what was added.
  int64_t AddLabel(const Holder& holder);
  int64_t AddStack(const std::vector<const StackFrame*>& all,
                   const std::vector<const StackFrame*>& folded, FrameNumbers& numbers);

  // An upper bound on the bytes that ToJson() takes in the page.
  size_t size_bytes() const { return size_bytes_; }

  Json ToJson() const;

 private:
  // A table that stores each distinct row once, in columns. `numbers` gives each row's index.
  template <size_t kWidth>
  struct Rows {
    absl::flat_hash_map<std::array<int64_t, kWidth>, int64_t> numbers;
    std::array<Column, kWidth> columns;
  };

  template <size_t kWidth>
  int64_t Add(const std::array<int64_t, kWidth>& row, Rows<kWidth>& rows);
  int64_t AddText(const std::string& text);
  int64_t AddFrame(const std::string& title, const StackFrame& frame);
  int64_t AddPath(const std::vector<const StackFrame*>& frames, FrameNumbers& numbers);

  absl::flat_hash_map<std::string, int64_t> text_numbers_;
  std::vector<std::string> texts_;
  // Title, file, source line and style. A holder's label is a frame with a title of its own.
  Rows<4> frames_;
  // The tree of calls. Each node has its parent node, or -1, and its frame.
  Rows<2> nodes_;
  // Each stack's innermost node: once with library frames, and once with them folded away.
  Rows<2> stacks_;
  size_t size_bytes_ = 0;
};

}  // namespace truepeak::html
