#include "ledger/model/blind_spots.h"

namespace truepeak {

bool MakesApproximate(std::string_view code, Series series) {
  // An allocator that we cannot see takes its memory by what looks like the program's own mmap.
  if (code == "heap_hidden") return series == kHostMapped;
  if (code == "heap_bypassed") return series == kHostHeap || series == kHostMapped;
  if (code == "hooks_bypassed") return !IsSampled(series);
  const auto is_any = [&](auto... kinds) { return (IsCuda(series, kinds) || ...); };
  if (code == "cuda_pool_unseen" || code == "pool_found_late") {
    return is_any(kUsed, kAllocated, kReserved);
  }
  if (code == "mapping_order") return series == kHostMapped || series == kHostShared;
  if (code == "cuda_uncounted" || code == "cuda_order") {
    return is_any(kUsed, kAllocated, kReserved, kDriver, kManaged) || series == kHostPinned;
  }
  if (code == "cuda_array_estimate") return is_any(kUsed, kDriver);
  if (code == "cupti_disagrees") return is_any(kUsed, kDriver);
  if (code == "cuda_graph_order") return is_any(kUsed, kAllocated);
  if (code == "cuda_graph_replay") return is_any(kUsed);
  if (code == "cuda_gap") return is_any(kUsed, kReserved, kDriver);
  if (code == "pool_mismatch") return is_any(kUsed, kAllocated) || series == kHostTensors;
  return false;
}

bool Hides(std::string_view code, Series series, int64_t peak_bytes) {
  if (code == "heap_hidden") return series == kHostHeap;
  return code == "cuda_pool_unseen" && peak_bytes == 0 &&
         (IsCuda(series, kAllocated) || IsCuda(series, kReserved));
}

}  // namespace truepeak
