#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "cudasim.h"

namespace cudasim {

// Running totals and their peaks, by device and kind.
class Ledger {
 public:
  void Charge(int device, Kind kind, std::uint64_t size_bytes);
  void Refund(int device, Kind kind, std::uint64_t size_bytes);
  void BeginWindow();
  [[nodiscard]] Usage Read(int device, Kind kind) const;

 private:
  std::map<std::pair<int, Kind>, Usage> rows_;
};

}  // namespace cudasim
