#include "ledger/model/series.h"

#include "base/fixed_string.h"

namespace truepeak {
namespace {

constexpr const char* kHostNames[kHostSeriesCount] = {"heap",    "mapped", "shared",
                                                      "tensors", "pinned", "resident"};
constexpr const char* kDeviceNames[kDeviceSeriesCount] = {
    "used",   "allocated", "reserved", "driver",       "managed",
    "active", "inactive",  "process",  "unattributed", "free"};

const char* DeviceSuffix(Series series) { return kDeviceNames[KindOf(series)]; }

std::string NameOfParts(auto... parts) {
  FixedString<32> name;
  (name << ... << parts);
  return std::string(name.view());
}

}  // namespace

std::string SeriesName(Series series) {
  if (!IsCuda(series)) return NameOfParts("host.", kHostNames[series]);
  return NameOfParts("cuda", OrdinalOf(series), ".", DeviceSuffix(series));
}

bool SeriesMatches(Series series, std::string_view pattern) {
  return pattern == SeriesName(series) ||
         (IsCuda(series) && pattern == NameOfParts("cuda.", DeviceSuffix(series)));
}

std::string_view AccuracyName(Accuracy accuracy) {
  return kAccuracyNames[static_cast<size_t>(accuracy)];
}

}  // namespace truepeak
