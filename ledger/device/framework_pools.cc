#include "ledger/device/framework_pools.h"

#include "base/fixed_string.h"
#include "ledger/model/reported_pools.h"

namespace truepeak {
namespace {

Warning PoolWarning(WarningCode code, auto... parts) {
  FixedString<512> message;
  (message << ... << parts);
  return {code, std::nullopt, std::string(message.view())};
}

Warning Gap(auto... evidence) {
  return PoolWarning("cuda_gap", evidence...,
                     ", so some of the driver's allocations were missed, and cudaN.driver and "
                     "cudaN.reserved are too low. See truepeak doctor");
}

}  // namespace

const DeviceBlock* FrameworkPools::Allocate(const trace::PoolAllocate& allocation, StackId stack,
                                            std::vector<DeviceBlock*>& around,
                                            const VirtualMemory& mappings) {
  const uint64_t address = allocation.address();
  const auto size_bytes = static_cast<int64_t>(allocation.size_bytes());
  const Role role = RoleNumbered(allocation.role());
  if (changed_while_listing_) changed_while_listing_->insert(address);
  Pool& pool = pools_[allocation.pool()];
  // As a rule nothing is in the way, and one search of the pool's blocks is enough.
  const auto next = FirstFrom(pool.device_blocks, address);
  const bool is_clear = next == pool.device_blocks.end() ||
                        (next->first > address && next->first >= address + size_bytes);
  if (!is_clear || !pool.host_blocks.empty()) Erase(pool, address);
  pool.live_bytes += size_bytes;

  const Vacancy vacancy = allocation.place() != trace::ON_HOST
                              ? mappings.VacancyIn(address, address + size_bytes)
                              : Vacancy();
  const bool is_outside_slabs = around.empty() && vacancy.bytes == 0;
  if (is_outside_slabs && allocation.place() != trace::ON_DEVICE) {
    const SlabClassifier::BlockId id = slabs_.NewId();
    const HostTensor& block =
        pool.host_blocks[address] = {id, size_bytes, stack, roles_.OfNewBlock(id, role)};
    pool.series = kHostTensors;
    block.Count(levels_, 1);
    Check(allocation, pool, mappings);
    return nullptr;
  }
  const uint32_t ordinal = is_outside_slabs ? allocation.ordinal() : vacancy.ordinal;
  const Place place = around.empty() ? Place{trace::DEVICE, ordinal} : around[0]->place;
  if (is_outside_slabs && sees_driver_ && !gap_)
    gap_ = Gap("a pool has a block outside all that the driver gave it");
  if (!is_clear) EraseOverlapped(pool, address, address + size_bytes);
  for (auto& [id, outer] : pools_) {
    if (&outer == &pool) continue;
    for (auto& [start, block] : Overlapping(outer.device_blocks, address, address + size_bytes)) {
      around.push_back(&block);
    }
  }
  for (DeviceBlock* block : around) block->BecomeSlab(levels_);
  DeviceBlock block{slabs_.OnNewBlock(), size_bytes, place, stack, /*is_pooled=*/true};
  block.unmapped_bytes = vacancy.bytes;
  block.role = roles_.OfNewBlock(block.id, role);
  block.CountAsPooled(levels_, 1);
  const auto stored =
      pool.device_blocks.emplace_hint(is_clear ? next : pool.device_blocks.end(), address, block);
  pool.series =
      place.memory == trace::DEVICE ? DeviceSeries(place.ordinal, kAllocated) : place.owned();
  Check(allocation, pool, mappings);
  return &stored->second;
}

void FrameworkPools::Free(const trace::PoolFree& free) {
  if (changed_while_listing_) changed_while_listing_->insert(free.address());
  const auto pool = pools_.find(free.pool());
  if (pool == pools_.end()) return;
  if (free.pending()) {
    const auto block = pool->second.device_blocks.find(free.address());
    if (block == pool->second.device_blocks.end() || block->second.is_pending) return;
    pool->second.live_bytes -= block->second.size_bytes;
    return block->second.BecomePending(levels_);
  }
  const int64_t bytes_before = pool->second.live_bytes;
  Erase(pool->second, free.address());
  // An unlisted block is all in the remainder, and so is the padding of a listed block.
  const int64_t unlisted_bytes =
      static_cast<int64_t>(free.size_bytes()) - (bytes_before - pool->second.live_bytes);
  if (unlisted_bytes > 0) SetRemainder(pool->second, pool->second.remainder_bytes - unlisted_bytes);
  // Forget a program's own pool once it is empty: a server may make a pool for each request, and no
  // event tells of a pool's end.
  if ((pool->first & kReportedPoolBit) != 0 && pool->second.live_bytes == 0 &&
      pool->second.device_blocks.empty()) {
    pools_.erase(pool);
  }
}

void FrameworkPools::StartLate(bool without_driver) {
  sees_driver_ = !without_driver;
  changed_while_listing_.emplace();
}

void FrameworkPools::SetEarlierTotal(const trace::PoolAllocate& total) {
  Pool& pool = pools_[total.pool()];
  SetRemainder(pool, 0);
  pool.series = pool.remainder_series =
      total.place() == trace::ON_DEVICE ? DeviceSeries(total.ordinal(), kAllocated) : kHostTensors;
  SetRemainder(pool, static_cast<int64_t>(total.size_bytes()) - pool.live_bytes);
}

bool FrameworkPools::AdmitEarlierBlock(const trace::PoolAllocate& block) {
  if (!changed_while_listing_ || changed_while_listing_->contains(block.address())) return false;
  Pool& pool = pools_[block.pool()];
  SetRemainder(pool, pool.remainder_bytes - static_cast<int64_t>(block.size_bytes()));
  return true;
}

// Listeners expect a block to keep its size, so the remainder ends and a smaller one begins.
void FrameworkPools::SetRemainder(Pool& pool, int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 0);
  if (bytes == pool.remainder_bytes) return;
  const auto count = [&](int sign) {
    if (pool.remainder_bytes == 0) return;
    const Series series = pool.remainder_series;
    const Holding held =
        Holding::OfBlock(kBeforeRecording, pool.remainder_bytes, sign, Role::kUnknown);
    pool.live_bytes += held.bytes;
    levels_.ChangeIf(/*counts=*/true, pool.remainder_id, series, held);
    if (!IsOnDevice(series)) return;
    levels_.ChangeIf(/*counts=*/true, pool.remainder_id, DeviceSeries(OrdinalOf(series), kUsed),
                     held);
  };
  count(-1);
  pool.remainder_id = slabs_.NewId();
  pool.remainder_bytes = bytes;
  count(1);
}

void FrameworkPools::EndBlocksIn(uint64_t start, uint64_t end,
                                 SlabClassifier::BlockId first_block) {
  for (auto& [id, pool] : pools_) {
    const auto inside = Overlapping(pool.device_blocks, start, end);
    for (auto block = inside.begin(); block != inside.end();) {
      const bool ends = block->second.id >= first_block;
      if (ends) Uncount(pool, block->second);
      block = ends ? pool.device_blocks.erase(block) : std::next(block);
    }
  }
}

void FrameworkPools::OnUnmapped(uint64_t start, uint64_t end) {
  for (auto& [id, pool] : pools_) {
    for (auto& [address, block] : Overlapping(pool.device_blocks, start, end)) {
      block.AddUnmapped(levels_, BytesInCommon(address, block.size_bytes, start, end - start));
    }
  }
}

void FrameworkPools::OnMapped(uint64_t start, uint64_t end, DeviceBlock& mapped) {
  for (auto& [id, pool] : pools_) {
    for (auto& [address, block] : Overlapping(pool.device_blocks, start, end)) {
      mapped.BecomeSlab(levels_);
      // Memory of the host or of another device under a tensor takes nothing of the tensor's
      // device.
      if (!mapped.place.IsDevice(block.place.ordinal)) continue;
      block.AddUnmapped(levels_, -BytesInCommon(address, block.size_bytes, start, end - start));
    }
  }
}

size_t FrameworkPools::block_count() const {
  size_t count = 0;
  for (const auto& [id, pool] : pools_)
    count += pool.host_blocks.size() + pool.device_blocks.size();
  return count;
}

int64_t FrameworkPools::BytesInUse(uint64_t pool, uint64_t start, uint64_t end) const {
  const auto found = pools_.find(pool);
  if (found == pools_.end()) return 0;
  int64_t bytes = 0;
  for (const auto& [address, block] : Overlapping(found->second.device_blocks, start, end)) {
    bytes += BytesInCommon(address, block.size_bytes, start, end - start);
  }
  return bytes;
}

Series FrameworkPools::SeriesOf(const trace::PoolFailure& failure) const {
  const auto pool = pools_.find(failure.pool());
  if (pool != pools_.end() && pool->second.series) return *pool->second.series;
  return failure.place() == trace::ON_DEVICE ? DeviceSeries(failure.ordinal(), kAllocated)
                                             : kHostTensors;
}

void FrameworkPools::ListBlocks(uint32_t ordinal,
                                std::map<uint64_t, const DeviceBlock*>& blocks) const {
  for (const auto& [id, pool] : pools_) {
    for (const auto& [address, block] : pool.device_blocks) {
      if (!block.is_slab && block.place.IsDevice(ordinal)) blocks[address] = &block;
    }
  }
}

std::vector<Warning> FrameworkPools::Warnings() const {
  std::vector<Warning> warnings;
  if (gap_) warnings.push_back(*gap_);
  if (mismatch_) warnings.push_back(*mismatch_);
  return warnings;
}

void FrameworkPools::Erase(Pool& pool, uint64_t address) {
  if (const auto ended = pool.host_blocks.extract(address)) {
    pool.live_bytes -= ended.mapped().size_bytes;
    ended.mapped().Count(levels_, -1);
  } else if (const auto ended = pool.device_blocks.extract(address)) {
    const DeviceBlock& block = ended.mapped();
    if (block.is_slab) EndBlocksIn(address, address + block.size_bytes, block.id);
    Uncount(pool, block);
  }
}

void FrameworkPools::Uncount(Pool& pool, const DeviceBlock& block) {
  if (!block.is_pending) pool.live_bytes -= block.size_bytes;
  block.CountAsPooled(levels_, -1);
}

void FrameworkPools::EraseOverlapped(Pool& pool, uint64_t start, uint64_t end) {
  while (true) {
    const auto stale = FirstFrom(pool.device_blocks, start);
    if (stale == pool.device_blocks.end() || stale->first >= std::max(start, end)) return;
    Erase(pool, stale->first);
    if (mismatch_) continue;
    mismatch_ = PoolWarning("pool_mismatch",
                            "a pool handed out memory that it had not reported as freed, so the "
                            "figures for its blocks are approximate. Call truepeak_pool_free for "
                            "every block");
  }
}

void FrameworkPools::Check(const trace::PoolAllocate& allocation, const Pool& pool,
                           const VirtualMemory& mappings) {
  if (!check_totals_ || changed_while_listing_) return;
  if (!mismatch_ && allocation.has_total_allocated_bytes() &&
      allocation.total_allocated_bytes() != static_cast<uint64_t>(pool.live_bytes)) {
    mismatch_ =
        PoolWarning("pool_mismatch", "a framework counted ", allocation.total_allocated_bytes(),
                    " bytes in its pool where truepeak counted ", pool.live_bytes,
                    ", so the figures for tensors are approximate");
  }
  const uint32_t ordinal = allocation.ordinal();
  const auto owned_bytes = static_cast<uint64_t>(levels_.Of(DeviceSeries(ordinal, kDriver)) +
                                                 levels_.Of(DeviceSeries(ordinal, kManaged)));
  // A pool that was put to sleep still counts its slabs as reserved.
  if (!gap_ && allocation.total_reserved_bytes() > owned_bytes + mappings.VacantBytesOf(ordinal)) {
    gap_ = Gap("a pool held ", allocation.total_reserved_bytes(), " bytes of cuda", ordinal,
               " when the driver was seen to have given ", owned_bytes);
  }
}

}  // namespace truepeak
