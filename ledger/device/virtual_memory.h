#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "ledger/accounting/range_map.h"
#include "ledger/device/device_block.h"
#include "ledger/platform.h"

namespace truepeak {

// The part of some addresses from which a pool's slabs have been unmapped.
struct Vacancy {
  int64_t bytes = 0;
  // The device that the slabs were on.
  uint32_t ordinal = 0;
};

// Blocks of cuMemCreate. Each is owned until its last reference and its last mapping are gone. A
// pool's block is `reserved` only while it is mapped, as PyTorch counts it. Handles that were not
// created here are imports, and count nowhere.
//
// An inference server can put a pool to sleep: it unmaps the slabs without the pool's knowledge,
// and later maps new memory in their place. The pool keeps such *vacant* addresses meanwhile.
//
//   event                               reserved   used
//   a slab of 8, with a tensor of 6     8          6
//   the slab is unmapped and released   0          0
//   a new block of 8 is mapped there    8          6
class VirtualMemory {
 public:
  VirtualMemory(Levels& levels, SlabClassifier& slabs, SlabListener& listener)
      : levels_(levels), slabs_(slabs), listener_(listener) {}

  void Create(const trace::CudaCreate& create, StackId stack);
  void Retain(const trace::CudaRetain& retain);
  void Release(uint64_t handle);
  void Map(const trace::CudaMap& map);
  void Unmap(const trace::CudaUnmap& unmap);

  Vacancy VacancyIn(uint64_t start, uint64_t end) const;
  int64_t VacantBytesOf(uint32_t ordinal) const {
    return ordinal < vacant_bytes_.size() ? vacant_bytes_[ordinal] : 0;
  }

  // Appends the blocks that are mapped in [start, end).
  void Find(uint64_t start, uint64_t end, std::vector<DeviceBlock*>& found);

  // Adds the address ranges at which the device's slabs are mapped. Adjoining ranges are joined.
  void ListSlabs(uint32_t ordinal, AddressRanges& slabs) const;

 private:
  struct Block : DeviceBlock {
    int references = 1;
    int mappings = 0;
    // The pool itself made the block, and so knows when the block is unmapped.
    bool by_pool = false;
  };
  struct Handle {
    std::shared_ptr<Block> block;
    int references = 0;
  };
  struct Mapping {
    std::shared_ptr<Block> block;
    uint64_t size_bytes;
  };

  void EndMappings(uint64_t start, uint64_t end);
  // Returns whether any of the addresses were vacant.
  bool EndVacancies(uint64_t start, uint64_t end);
  void EndIfUnused(const Block& block);

  Levels& levels_;
  SlabClassifier& slabs_;
  SlabListener& listener_;
  HashMap<uint64_t, Handle> handles_;
  std::map<uint64_t, Mapping> mappings_;
  // The vacant addresses, each with its device's ordinal, and their sum by ordinal.
  RangeMap<uint32_t> vacancies_;
  std::vector<int64_t> vacant_bytes_;
};

}  // namespace truepeak
