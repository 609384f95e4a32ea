#include "tools/html/curve_data.h"

namespace truepeak::html {
namespace {

Json Encode(const Curve& curve, uint64_t origin_ns) {
  Column times;
  Column levels;
  for (const CurvePoint& point : curve) {
    times.push_back(static_cast<int64_t>(point.time_ns - origin_ns));
    levels.push_back(point.bytes);
  }
  return {{"timeNs", Pack(times)}, {"bytes", Pack(levels)}};
}

}  // namespace

CurveRequest FinestCurves(const ProcessReport& process) {
  // Some sixty times as many points as a screen shows at once, to leave room for zooming.
  constexpr uint64_t kMaxBuckets = 1 << 16;
  const TimeRange lifetime = *process.Lifetime();
  return {(lifetime.end_ns - lifetime.start_ns) / kMaxBuckets + 1, lifetime};
}

Json CurvesFor(const ProcessReport& process, std::map<Series, Curve> curves,
               const std::vector<Series>& series, size_t budget_bytes) {
  auto [bucket_ns, range] = FinestCurves(process);
  const uint64_t origin_ns = process.info.start_ns();
  const uint64_t length_ns = range.end_ns - range.start_ns;
  while (true) {
    Json encoded = Json::object();
    for (const Series one : series) encoded[SeriesName(one)] = Encode(curves[one], origin_ns);
    if (PageBytes(encoded) <= budget_bytes || bucket_ns > length_ns / 2) {
      return {{"startNs", range.start_ns - origin_ns},
              {"endNs", range.end_ns - origin_ns},
              {"bucketNs", bucket_ns},
              {"curves", encoded}};
    }
    bucket_ns *= 2;
    for (const Series one : series) curves[one] = Thin(curves[one], range.start_ns, bucket_ns);
  }
}

}  // namespace truepeak::html
