#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace cudasim {

// Hands out readable, writable pages, which cost nothing until they are touched.
//
// The lowest free range that fits is always taken, so a freed address comes back at once, whatever
// the device or kind: the hardest case for a recorder that tells blocks apart by address.
// Pages are mapped by raw system call, so that mmap hooks do not take them for host memory.
class AddressSpace {
 public:
  // Reserves the range near `hint`, or anywhere if that is 0. If it cannot, every Map() fails.
  AddressSpace(std::uintptr_t hint, std::uint64_t size_bytes);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  std::optional<std::uintptr_t> Map(std::uint64_t size_bytes);
  void Unmap(std::uintptr_t address, std::uint64_t size_bytes);

 private:
  std::uint64_t capacity_bytes_;
  std::map<std::uintptr_t, std::uint64_t> free_ranges_;  // Start to length; never adjacent.
};

}  // namespace cudasim
