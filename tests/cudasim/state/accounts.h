#pragma once

#include <cstdint>

#include "cudasim.h"
#include "state/ledger.h"

namespace cudasim {

struct Subscription {
  Listener listener = nullptr;
  void* argument = nullptr;
};

// Decides which of the ledger's figures an allocation or a pool is in, and tells the listener.
// Every family of memory goes through here, so the ledger is always the sum of what is live.
class Accounts {
 public:
  Accounts(std::uint64_t device_bytes, Ledger& ledger, const Subscription& subscription)
      : device_bytes_(device_bytes), ledger_(ledger), subscription_(subscription) {}

  [[nodiscard]] std::uint64_t FreeBytes(Place place) const;

  // The caller has made sure that there is room.
  void Open(const Allocation& allocation);
  void Close(const Allocation& allocation);
  void ChangePool(Change change, CUmemoryPool pool, Place place, std::uint64_t old_reserved_bytes,
                  std::uint64_t new_reserved_bytes);

  // For a call that makes several changes in a row, each of which a peak should see.
  void Settle() { ledger_.Settle(); }

 private:
  void Book(Change change, const Allocation& allocation, std::int64_t change_bytes);
  void Notify(Change change, const Allocation& allocation) const;

  std::uint64_t device_bytes_;
  Ledger& ledger_;
  const Subscription& subscription_;
};

}  // namespace cudasim
