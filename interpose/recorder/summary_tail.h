#pragma once

#include <cstdint>
#include <span>

#include "interpose/recorder/streams.h"

namespace truepeak {

// Keeps the end of a summary in the buffers file, where it outlives a kill. Readers see either all
// of a rewrite or none of it. For one thread at a time, with signals blocked.
class SummaryTail {
 public:
  constexpr SummaryTail(BuffersFile& file, StreamPool& streams) : file_(file), streams_(streams) {}

  void Rewrite(uint64_t first_record, std::span<const Record> records);
  void Append(std::span<const Record> records);

  // For a new process.
  void Forget();

 private:
  bool AppendTo(size_t plan, std::span<const Record> records);
  bool AddPage(size_t plan);

  BuffersFile& file_;
  StreamPool& streams_;
  // By plan: as many as it has ever needed.
  TailPage* pages_[2][std::size(TailPlan{}.pages)] = {};
  // Once records are missing, what follows them would mislead.
  bool is_broken_ = false;
};

}  // namespace truepeak
