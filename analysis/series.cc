#include "analysis/series.h"

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

constexpr const char* kHostNames[kHostSeriesCount] = {"heap",    "mapped", "shared",
                                                      "tensors", "pinned", "resident"};
constexpr const char* kDeviceNames[kDeviceSeriesCount] = {
    "used",   "allocated", "reserved", "driver",       "managed",
    "active", "inactive",  "process",  "unattributed", "free"};

const char* DeviceSuffix(Series series) { return kDeviceNames[KindOf(series)]; }

}  // namespace

std::string SeriesName(Series series) {
  if (!IsCuda(series)) return absl::StrCat("host.", kHostNames[series]);
  return absl::StrCat("cuda", OrdinalOf(series), ".", DeviceSuffix(series));
}

bool SeriesMatches(Series series, std::string_view pattern) {
  return pattern == SeriesName(series) ||
         (IsCuda(series) && pattern == absl::StrCat("cuda.", DeviceSuffix(series)));
}

std::string_view AccuracyName(Accuracy accuracy) {
  constexpr std::string_view kNames[] = {"exact", "approximate", "sampled"};
  return kNames[static_cast<size_t>(accuracy)];
}

}  // namespace truepeak
