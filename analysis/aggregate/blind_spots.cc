#include "analysis/aggregate/blind_spots.h"

#include "ledger/model/blind_spots.h"

namespace truepeak {

void ApplyBlindSpots(const std::vector<Warning>& warnings, ProcessReport& process) {
  for (const Warning& warning : warnings) {
    std::erase_if(process.peaks, [&](auto& entry) {
      return Hides(warning.code, entry.first, entry.second.bytes);
    });
    for (auto& [series, peak] : process.peaks) {
      if (warning.events_lost || MakesApproximate(warning.code, series)) {
        peak.accuracy = std::max(peak.accuracy, Accuracy::kApproximate);
      }
    }
  }
}

}  // namespace truepeak
