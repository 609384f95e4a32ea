#pragma once

#include <cuda.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>

#include "state/address_space.h"
#include "state/ledger.h"

namespace cudasim {

// The call that made a block, which decides the calls that may free it.
enum class Origin : std::uint8_t {
  kLinear,         // cuMemAlloc, cuMemAllocPitch
  kLinear32,       // The cuMemAlloc of CUDA 2.0, whose pointers have 32 bits
  kManaged,        // cuMemAllocManaged
  kHost,           // cuMemAllocHost, cuMemHostAlloc
  kRegistered,     // cuMemHostRegister
  kStreamOrdered,  // cuMemAllocAsync
  kPhysical,       // cuMemCreate
};

struct Block {
  Origin origin;
  std::uint64_t size_bytes;
  CUdevice device;
  CUcontext owner;  // Null for a block that outlives every context.
};

// Every live block. Each change goes through here, so the ledger is always the sum of the blocks.
class Memory {
 public:
  Memory(std::uint64_t device_bytes, Ledger& ledger);

  // Returns the block's address, or nothing if there is no room.
  std::optional<std::uintptr_t> Allocate(const Block& block);

  // Takes a range of the program's own memory. False if it overlaps a live block.
  bool Adopt(std::uintptr_t address, const Block& block);

  // False, with nothing changed, unless a block with one of these origins starts at `address`.
  bool Free(std::uintptr_t address, std::initializer_list<Origin> origins);

  void FreeAllOwnedBy(CUcontext owner);

  [[nodiscard]] std::uint64_t FreeBytes(CUdevice device) const;

 private:
  using Blocks = std::map<std::uintptr_t, Block>;

  AddressSpace& SpaceFor(Origin origin);
  void Insert(std::uintptr_t address, const Block& block);
  Blocks::iterator Erase(Blocks::iterator entry);

  std::uint64_t device_bytes_;
  Ledger& ledger_;
  AddressSpace space_;
  AddressSpace space32_;
  Blocks blocks_;
};

}  // namespace cudasim
