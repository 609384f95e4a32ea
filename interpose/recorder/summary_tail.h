#pragma once

#include <cstdint>
#include <span>

#include "interpose/recorder/streams.h"

namespace truepeak {

// Keeps the tail of a summary trace, the records that may still change, in the buffers file, where
// they outlive a kill. The file has two lists of pages, called plans. A rewrite fills the idle plan
// and then switches over, so that readers see all of it or none:
//
//   call                  plan 0   plan 1     a reader takes
//   Rewrite(0, {a, b})             a b        plan 1
//   Append({c})                    a b c      plan 1
//   Rewrite(2, {d})       d        a b c      records 0 and 1 from the trace, then plan 0
//
// For one thread at a time, with signals blocked.
class SummaryTail {
 public:
  constexpr SummaryTail(BuffersFile& file, StreamPool& streams) : file_(file), streams_(streams) {}

  void Rewrite(uint64_t first_record, std::span<const Record> records);
  void Append(std::span<const Record> records);

  // For a forked child: forgets the parent's pages.
  void Forget();

 private:
  bool AppendTo(size_t plan, std::span<const Record> records);
  bool AddPage(size_t plan);

  BuffersFile& file_;
  StreamPool& streams_;
  // The pages of each plan. A rewrite reuses them.
  TailPage* pages_[2][std::size(TailPlan{}.pages)] = {};
  // Set once records could not be stored. No more are added, since they would mislead a reader.
  bool is_broken_ = false;
};

}  // namespace truepeak
