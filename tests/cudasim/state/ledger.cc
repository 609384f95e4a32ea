#include "state/ledger.h"

#include <algorithm>

namespace cudasim {

void Ledger::Charge(int device, Kind kind, std::uint64_t size_bytes) {
  for (const int row : {device, kAllDevices}) {
    Usage& usage = rows_[{row, kind}];
    usage.current_bytes += size_bytes;
    usage.peak_bytes = std::max(usage.peak_bytes, usage.current_bytes);
  }
}

void Ledger::Refund(int device, Kind kind, std::uint64_t size_bytes) {
  for (const int row : {device, kAllDevices}) rows_[{row, kind}].current_bytes -= size_bytes;
}

void Ledger::BeginWindow() {
  for (auto& [key, usage] : rows_) usage.start_bytes = usage.peak_bytes = usage.current_bytes;
}

Usage Ledger::Read(int device, Kind kind) const {
  const auto row = rows_.find({device, kind});
  return row == rows_.end() ? Usage{} : row->second;
}

}  // namespace cudasim
