#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// nvml.h's name for what a device handle points at.
struct nvmlDevice_st;

// The calls into NVML. They need a LibraryAccess and an UnrecordedScope. Errors are returned as
// text in NVML's own wording, which is empty on success.
namespace truepeak::monitors::nvml {

using Card = nvmlDevice_st*;

// Loads and initializes NVML privately, and never unloads it. Returns the error.
std::string_view Load();

// Undoes a successful Load(), after which no other call may be made.
void ShutDown();

// Finds a card by the driver's UUID, since NVML numbers cards in its own way. Null if it has none.
Card FindCard(std::string_view uuid);

struct CardMemory {
  uint64_t free_bytes;
  uint64_t total_bytes;
};
std::optional<CardMemory> MemoryOf(Card card);

struct Listing {
  std::string_view error;
  bool listed = false;
  // 0 if NVML gives no figure.
  uint64_t used_bytes = 0;
};
// This process's row in what nvidia-smi shows.
Listing ListingOn(Card card);

}  // namespace truepeak::monitors::nvml
