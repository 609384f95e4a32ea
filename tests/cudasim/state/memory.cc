#include "state/memory.h"

#include <algorithm>
#include <iterator>

namespace cudasim {
namespace {

constexpr std::uint64_t kSpaceBytes = std::uint64_t{1} << 40;
// Between 3 and 4 GiB: above the heap of a program that is not position-independent.
constexpr std::uintptr_t kSpace32Start = 0xC000'0000;
constexpr std::uint64_t kSpace32Bytes = std::uint64_t{1} << 29;

Kind KindOf(Origin origin) {
  if (origin == Origin::kManaged) return Kind::kManaged;
  if (origin == Origin::kHost || origin == Origin::kRegistered) return Kind::kPinned;
  return Kind::kDevice;
}

}  // namespace

Memory::Memory(std::uint64_t device_bytes, Ledger& ledger)
    : device_bytes_(device_bytes),
      ledger_(ledger),
      space_(/*hint=*/0, kSpaceBytes),
      space32_(kSpace32Start, kSpace32Bytes) {}

std::optional<std::uintptr_t> Memory::Allocate(const Block& block) {
  // Managed memory may exceed the device's size, so it is left out of this test.
  if (KindOf(block.origin) == Kind::kDevice && block.size_bytes > FreeBytes(block.device)) {
    return std::nullopt;
  }
  const auto address = SpaceFor(block.origin).Map(block.size_bytes);
  if (address) Insert(*address, block);
  return address;
}

bool Memory::Adopt(std::uintptr_t address, const Block& block) {
  const auto after = blocks_.lower_bound(address + block.size_bytes);
  if (after != blocks_.begin()) {
    const auto& [start, last] = *std::prev(after);
    if (start + last.size_bytes > address) return false;
  }
  Insert(address, block);
  return true;
}

bool Memory::Free(std::uintptr_t address, std::initializer_list<Origin> origins) {
  const auto entry = blocks_.find(address);
  if (entry == blocks_.end()) return false;
  if (std::count(origins.begin(), origins.end(), entry->second.origin) == 0) return false;
  Erase(entry);
  return true;
}

void Memory::FreeAllOwnedBy(CUcontext owner) {
  for (auto entry = blocks_.begin(); entry != blocks_.end();) {
    entry = entry->second.owner == owner ? Erase(entry) : std::next(entry);
  }
}

std::uint64_t Memory::FreeBytes(CUdevice device) const {
  return device_bytes_ - ledger_.Read(device, Kind::kDevice).current_bytes;
}

AddressSpace& Memory::SpaceFor(Origin origin) {
  return origin == Origin::kLinear32 ? space32_ : space_;
}

void Memory::Insert(std::uintptr_t address, const Block& block) {
  blocks_.emplace(address, block);
  ledger_.Charge(block.device, KindOf(block.origin), block.size_bytes);
}

Memory::Blocks::iterator Memory::Erase(Blocks::iterator entry) {
  const auto& [address, block] = *entry;
  if (block.origin != Origin::kRegistered) SpaceFor(block.origin).Unmap(address, block.size_bytes);
  ledger_.Refund(block.device, KindOf(block.origin), block.size_bytes);
  return blocks_.erase(entry);
}

}  // namespace cudasim
