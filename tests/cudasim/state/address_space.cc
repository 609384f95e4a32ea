#include "state/address_space.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

namespace cudasim {
namespace {

std::optional<std::uintptr_t> RawMap(std::uintptr_t address, std::uint64_t size_bytes,
                                     std::int64_t protection, std::int64_t flags) {
  const std::int64_t result =
      syscall(SYS_mmap, address, size_bytes, protection,
              flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, /*fd=*/-1L, /*offset=*/0L);
  if (result == -1) return std::nullopt;
  return static_cast<std::uintptr_t>(result);
}

std::uint64_t RoundUpToPages(std::uint64_t size_bytes) {
  const auto page_bytes = static_cast<std::uint64_t>(getpagesize());
  return (size_bytes + page_bytes - 1) / page_bytes * page_bytes;
}

}  // namespace

AddressSpace::AddressSpace(std::uintptr_t hint, std::uint64_t size_bytes)
    : capacity_bytes_(size_bytes) {
  if (const auto start = RawMap(hint, size_bytes, PROT_NONE, 0)) free_ranges_[*start] = size_bytes;
}

std::optional<std::uintptr_t> AddressSpace::Map(std::uint64_t size_bytes) {
  // Before rounding, which would wrap around for the largest sizes.
  if (size_bytes > capacity_bytes_) return std::nullopt;
  const std::uint64_t length = RoundUpToPages(size_bytes);
  const auto range = std::find_if(free_ranges_.begin(), free_ranges_.end(),
                                  [&](const auto& free) { return free.second >= length; });
  if (range == free_ranges_.end()) return std::nullopt;
  const auto [start, available] = *range;
  if (!RawMap(start, length, PROT_READ | PROT_WRITE, MAP_FIXED)) return std::nullopt;
  free_ranges_.erase(range);
  if (available > length) free_ranges_[start + length] = available - length;
  return start;
}

void AddressSpace::Unmap(std::uintptr_t address, std::uint64_t size_bytes) {
  std::uint64_t length = RoundUpToPages(size_bytes);
  // Mapping over the range drops its pages, yet keeps it from being given to someone else.
  RawMap(address, length, PROT_NONE, MAP_FIXED);

  if (const auto after = free_ranges_.extract(address + length)) length += after.mapped();
  const auto range = free_ranges_.emplace(address, length).first;
  if (range == free_ranges_.begin()) return;
  auto& [before_start, before_length] = *std::prev(range);
  if (before_start + before_length == address) {
    before_length += length;
    free_ranges_.erase(range);
  }
}

}  // namespace cudasim
