#include "analysis/blind_spots.h"

namespace truepeak {
namespace {

bool Blurs(const Warning& warning, Series series) {
  if (warning.events_lost) return true;
  // An allocator that we cannot see takes its memory by what looks like the program's own mmap.
  if (warning.code == "heap_hidden") return series == kHostMapped;
  if (warning.code == "cuda_pool_unseen") return IsCuda(series, kUsed);
  if (warning.code == "cuda_uncounted") return IsCuda(series, kUsed) || IsCuda(series, kDriver);
  return false;
}

}  // namespace

void ApplyBlindSpots(const std::vector<Warning>& warnings, ProcessReport& process) {
  for (const Warning& warning : warnings) {
    if (warning.code == "heap_hidden") process.peaks.erase(kHostHeap);
    for (auto& [series, peak] : process.peaks) {
      if (Blurs(warning, series)) peak.accuracy = std::max(peak.accuracy, Accuracy::kApproximate);
    }
  }
}

}  // namespace truepeak
