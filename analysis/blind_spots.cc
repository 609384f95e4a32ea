#include "analysis/blind_spots.h"

namespace truepeak {
namespace {

bool Blurs(const Warning& warning, Series series) {
  if (warning.events_lost) return true;
  // An allocator that we cannot see takes its memory by what looks like the program's own mmap.
  if (warning.code == "heap_hidden") return series == kHostMapped;
  const auto is_any = [&](auto... kinds) { return (IsCuda(series, kinds) || ...); };
  if (warning.code == "cuda_pool_unseen") return is_any(kUsed, kAllocated, kReserved);
  if (warning.code == "cuda_uncounted") {
    return is_any(kUsed, kAllocated, kReserved, kDriver, kManaged) || series == kHostPinned;
  }
  if (warning.code == "cuda_array_estimate") return is_any(kUsed, kDriver);
  if (warning.code == "cupti_disagrees") return is_any(kUsed, kDriver);
  if (warning.code == "cuda_graph_order") return is_any(kUsed, kAllocated);
  if (warning.code == "cuda_graph_replay") return is_any(kUsed);
  if (warning.code == "cuda_gap") return is_any(kUsed, kReserved, kDriver);
  if (warning.code == "pool_mismatch") return is_any(kUsed, kAllocated) || series == kHostTensors;
  return false;
}

// Whether the series was not measured at all.
bool Hides(const Warning& warning, Series series, const SeriesPeak& peak) {
  if (warning.code == "heap_hidden") return series == kHostHeap;
  return warning.code == "cuda_pool_unseen" && peak.bytes == 0 &&
         (IsCuda(series, kAllocated) || IsCuda(series, kReserved));
}

}  // namespace

void ApplyBlindSpots(const std::vector<Warning>& warnings, ProcessReport& process) {
  for (const Warning& warning : warnings) {
    std::erase_if(process.peaks,
                  [&](auto& entry) { return Hides(warning, entry.first, entry.second); });
    for (auto& [series, peak] : process.peaks) {
      if (Blurs(warning, series)) peak.accuracy = std::max(peak.accuracy, Accuracy::kApproximate);
    }
  }
}

}  // namespace truepeak
