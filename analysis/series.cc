#include "analysis/series.h"

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

constexpr const char* kHostNames[kHostSeriesCount] = {"heap", "mapped", "shared", "pinned",
                                                      "resident"};
constexpr const char* kDeviceNames[kDeviceSeriesCount] = {"used", "driver", "managed"};

const char* DeviceSuffix(Series series) {
  return kDeviceNames[(series - kHostSeriesCount) % kDeviceSeriesCount];
}

}  // namespace

std::string SeriesName(Series series) {
  if (!IsCuda(series)) return absl::StrCat("host.", kHostNames[series]);
  return absl::StrCat("cuda", (series - kHostSeriesCount) / kDeviceSeriesCount, ".",
                      DeviceSuffix(series));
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
