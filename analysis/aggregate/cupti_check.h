#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "analysis/model/report.h"
#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Pairs CUPTI's records with the hooks' allocations of device and managed memory, by address and
// size. CUPTI's records come late and in batches, so either side is kept until it finds its pair.
class CuptiCheck {
 public:
  void Apply(const trace::Event& event);

  // Adds the comparison and the static bytes to `process`, if CUPTI ran. Call once, when
  // `process.end` and `process.devices` are filled in.
  void Finish(ProcessReport& process, std::vector<Warning>& warnings) const;

 private:
  using Block = std::pair<uint64_t, uint64_t>;  // Address and size.

  struct StaticMemory {
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
  };

  void Progress(trace::CuptiStage stage);
  void FromHooks(const trace::CudaAllocate& allocation);
  void FromCupti(const trace::CuptiMemory& record);
  Tally OnlyCupti() const;
  bool FellSilent() const;

  bool started_ = false;
  bool finishing_ = false;
  bool finished_ = false;
  bool dropped_ = false;
  uint64_t record_count_ = 0;

  Tally agreed_;
  // Unpaired allocations, each with the value of `record_count_` when the hooks saw it.
  std::multimap<Block, uint64_t> only_hooks_;
  std::multiset<Block> only_cupti_;
  // By size, how many allocations the hooks saw that CUPTI may or may not report.
  std::map<uint64_t, uint64_t> optional_;
  // The sizes of each graph's allocation nodes.
  std::map<uint64_t, std::vector<uint64_t>> graphs_;
  std::map<uint32_t, StaticMemory> static_memory_;
};

}  // namespace truepeak
