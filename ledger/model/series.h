#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace truepeak {

// A byte count over time within one process, as a small index. docs/concepts.md defines each.
using Series = size_t;

inline constexpr Series kHostHeap = 0;
inline constexpr Series kHostMapped = 1;
inline constexpr Series kHostShared = 2;
inline constexpr Series kHostTensors = 3;
inline constexpr Series kHostPinned = 4;
inline constexpr Series kHostResident = 5;
inline constexpr size_t kHostSeriesCount = 6;

enum DeviceSeries : size_t {
  kUsed,
  kAllocated,
  kReserved,
  kDriver,
  kManaged,
  // The rest are sampled.
  kActive,
  kInactive,
  kProcess,
  kUnattributed,
  kFree,
  kDeviceSeriesCount
};

inline constexpr uint32_t kMaxDevices = 1024;

constexpr Series CudaSeries(uint32_t ordinal, DeviceSeries which) {
  return kHostSeriesCount + ordinal * kDeviceSeriesCount + which;
}

inline constexpr size_t kSeriesCount = CudaSeries(kMaxDevices, kUsed);

constexpr bool IsCuda(Series series) { return series >= kHostSeriesCount; }

// These two are for a series that is CUDA's.
constexpr uint32_t OrdinalOf(Series series) {
  return (series - kHostSeriesCount) / kDeviceSeriesCount;
}

constexpr DeviceSeries KindOf(Series series) {
  return static_cast<DeviceSeries>((series - kHostSeriesCount) % kDeviceSeriesCount);
}

constexpr bool IsCuda(Series series, DeviceSeries which) {
  return IsCuda(series) && KindOf(series) == which;
}

constexpr bool IsSampled(Series series) {
  return IsCuda(series) ? KindOf(series) >= kActive : series == kHostResident;
}

// After a refusal, a rise by this much means that the request was met after all. Pools ask the
// driver for less when it refuses, and the heap grows a little all the time.
constexpr int64_t LeastRetryBytes(Series series, uint64_t refused_bytes) {
  if (series != kHostHeap) return 1;
  return refused_bytes < INT64_MAX ? static_cast<int64_t>(refused_bytes) : INT64_MAX;
}

// A series over an interval of time.
struct Figures {
  int64_t start = 0;
  int64_t peak = 0;
  int64_t end = 0;

  bool operator==(const Figures&) const = default;
};

std::string SeriesName(Series series);

// Whether `pattern` is the series' name, or its `cuda.X` form.
bool SeriesMatches(Series series, std::string_view pattern);

// From best to worst.
enum class Accuracy { kExact, kApproximate, kSampled };
inline constexpr std::array<std::string_view, 3> kAccuracyNames = {"exact", "approximate",
                                                                   "sampled"};

std::string_view AccuracyName(Accuracy accuracy);

}  // namespace truepeak
