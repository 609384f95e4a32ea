#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/event_reader.h"
#include "analysis/mappings.h"
#include "analysis/memory_listener.h"

namespace truepeak {

// Keeps one process's live blocks, and tells listeners what each event does to each series. Its
// memory follows the live set. The free of a block that it never saw, such as an inherited one, is
// ignored; an allocation at an address that is still live replaces the old block.
class MemoryReplay {
 public:
  // `owner` must be unique among the processes of a host.
  MemoryReplay(uint64_t owner, std::vector<MemoryListener*> listeners);
  MemoryReplay(const MemoryReplay&) = delete;
  MemoryReplay& operator=(const MemoryReplay&) = delete;

  // Events must come in time order.
  void Apply(const Event& event);

  // The process is gone.
  void ReleaseAll();

 private:
  struct CudaBlock {
    int64_t size_bytes;
    trace::CudaMemory memory;
    uint32_t ordinal;
    uint64_t context;
  };

  int64_t InsertHeapBlock(const Event& event);
  int64_t EraseHeapBlock(uint64_t address);
  void ApplyDetail(uint32_t stream, const trace::Event& event);
  void AllocateCuda(const trace::CudaAllocate& allocation);
  void FreeCuda(uint64_t address);
  void EndContext(uint64_t context);
  void CountCuda(const CudaBlock& block, int64_t change);
  void Change(Series series, int64_t change);
  void Set(Series series, int64_t bytes);

  std::vector<MemoryListener*> listeners_;
  // By series.
  std::vector<int64_t> levels_;
  absl::flat_hash_map<uint64_t, int64_t> heap_blocks_;
  // By stream: the old size of a realloc that is under way.
  absl::flat_hash_map<uint32_t, int64_t> reallocating_;
  Mappings mappings_;
  absl::flat_hash_map<uint64_t, CudaBlock> cuda_blocks_;
};

}  // namespace truepeak
