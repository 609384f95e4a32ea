#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ledger/device/device_block.h"
#include "ledger/model/warning.h"
#include "ledger/platform.h"

namespace truepeak {

// The blocks inside the frameworks' pools. Each counts on the device of the driver block that
// contains it, and makes that block a slab. The totals are checked against the pools' own counters.
class FrameworkPools {
 public:
  // `check_totals` must be false if the pools may hold blocks from before the trace began.
  FrameworkPools(Levels& levels, SlabClassifier& slabs, bool check_totals)
      : levels_(levels), slabs_(slabs), check_totals_(check_totals) {}

  // `around` has the driver's blocks that the new block overlaps.
  void Allocate(const trace::PoolAllocate& allocation, StackId stack,
                std::vector<DeviceBlock*>& around);
  void Free(const trace::PoolFree& free);

  // The series that a refused request would have gone to.
  Series SeriesOf(const trace::PoolFailure& failure) const;

  // Adds the blocks that are in use on a device.
  void ListBlocks(uint32_t ordinal, AddressRanges& blocks) const;

  // At most one warning for each code. The caller must fill in the pid.
  std::vector<Warning> Warnings() const;

 private:
  struct Pool {
    HashMap<uint64_t, HostBlock> host_blocks;
    std::map<uint64_t, DeviceBlock> device_blocks;
    int64_t live_bytes = 0;
    // The series that the pool's latest block counted in.
    std::optional<Series> series;
  };

  void Erase(Pool& pool, uint64_t address);
  void EraseOverlapped(Pool& pool, uint64_t start, uint64_t end);
  void Check(const trace::PoolAllocate& allocation, const Pool& pool);

  Levels& levels_;
  SlabClassifier& slabs_;
  bool check_totals_;
  std::map<uint64_t, Pool> pools_;
  std::optional<Warning> gap_;
  std::optional<Warning> mismatch_;
};

}  // namespace truepeak
