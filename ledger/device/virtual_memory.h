#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "ledger/device/device_block.h"
#include "ledger/platform.h"

namespace truepeak {

// Blocks of cuMemCreate. Each is owned until its last reference and its last mapping are gone. A
// pool's block is `reserved` only while it is mapped, as PyTorch counts it. Handles that were not
// created here are imports, and count nowhere.
class VirtualMemory {
 public:
  VirtualMemory(Levels& levels, SlabClassifier& slabs) : levels_(levels), slabs_(slabs) {}

  void Create(const trace::CudaCreate& create, StackId stack);
  void Retain(const trace::CudaRetain& retain);
  void Release(uint64_t handle);
  void Map(const trace::CudaMap& map);
  void Unmap(uint64_t address, uint64_t size_bytes);

  // Appends the blocks that are mapped in [start, end).
  void Find(uint64_t start, uint64_t end, std::vector<DeviceBlock*>& found);

  // Adds the address ranges at which the device's slabs are mapped. Adjoining ranges are joined.
  void ListSlabs(uint32_t ordinal, AddressRanges& slabs) const;

 private:
  struct Block : DeviceBlock {
    int references = 1;
    int mappings = 0;
  };
  struct Handle {
    std::shared_ptr<Block> block;
    int references = 0;
  };
  struct Mapping {
    std::shared_ptr<Block> block;
    uint64_t size_bytes;
  };

  void EndIfUnused(const Block& block);

  Levels& levels_;
  SlabClassifier& slabs_;
  HashMap<uint64_t, Handle> handles_;
  std::map<uint64_t, Mapping> mappings_;
};

}  // namespace truepeak
