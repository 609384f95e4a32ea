#include "analysis/aggregate/blind_spots.h"

namespace truepeak {

void ApplyBlindSpots(const std::vector<Warning>& warnings, ProcessReport& process) {
  for (const Warning& warning : warnings) {
    std::erase_if(process.peaks, [&](const auto& entry) {
      return !AccuracyDespite(warning.code, entry.first, entry.second.bytes);
    });
    for (auto& [series, peak] : process.peaks) {
      const Accuracy best = *AccuracyDespite(warning.code, series, peak.bytes);
      peak.accuracy = std::max(peak.accuracy, warning.events_lost ? Accuracy::kApproximate : best);
    }
  }
}

}  // namespace truepeak
