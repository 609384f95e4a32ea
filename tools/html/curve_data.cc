#include "tools/html/curve_data.h"

#include <algorithm>

namespace truepeak::html {
namespace {

Json EncodeCurve(const auto& curve, uint64_t origin_ns) {
  Column times;
  Column levels;
  for (const CurvePoint& point : curve) {
    times.push_back(static_cast<int64_t>(point.time_ns - origin_ns));
    levels.push_back(point.bytes);
  }
  return {{"timeNs", Pack(times)}, {"bytes", Pack(levels)}};
}

Json EncodeWithRoles(const RoleCurve& curve, uint64_t origin_ns) {
  Json encoded = EncodeCurve(curve, origin_ns);
  Column levels(curve.size());
  for (size_t role = 0; role < kRoleNames.size(); ++role) {
    for (size_t i = 0; i < curve.size(); ++i) levels[i] = curve[i].by_role[role];
    if (std::ranges::count(levels, 0) == std::ssize(levels)) continue;
    encoded["roles"][std::string(kRoleNames[role])] = Pack(levels);
  }
  return encoded;
}

}  // namespace

CurveRequest FinestCurves(const ProcessReport& process) {
  // Some sixty times as many points as a screen shows at once, to leave room for zooming.
  constexpr uint64_t kMaxBuckets = 1 << 16;
  const TimeRange lifetime = *process.Lifetime();
  return {(lifetime.end_ns - lifetime.start_ns) / kMaxBuckets + 1, lifetime};
}

Json CurvesFor(const ProcessReport& process, std::map<Series, Curve> curves,
               const std::map<Series, Composition>& compositions, const std::vector<Series>& series,
               size_t budget_bytes) {
  const CurveRequest finest = FinestCurves(process);
  const TimeRange range = finest.range;
  uint64_t bucket_ns = finest.bucket_ns;
  std::map<Series, RoleCurve> with_roles;
  for (const auto& [one, composition] : compositions) {
    if (!composition.by_role.empty()) with_roles[one] = composition.by_role;
  }
  const uint64_t origin_ns = process.info.start_ns();
  const uint64_t length_ns = range.end_ns - range.start_ns;
  while (true) {
    Json encoded = Json::object();
    for (const Series one : series) {
      encoded[SeriesName(one)] = with_roles.contains(one)
                                     ? EncodeWithRoles(with_roles[one], origin_ns)
                                     : EncodeCurve(curves[one], origin_ns);
    }
    if (PageBytes(encoded) <= budget_bytes || bucket_ns > length_ns / 2) {
      return {{"startNs", range.start_ns - origin_ns},
              {"endNs", range.end_ns - origin_ns},
              {"bucketNs", bucket_ns},
              {"curves", encoded}};
    }
    bucket_ns *= 2;
    for (const Series one : series) curves[one] = Thin(curves[one], range.start_ns, bucket_ns);
    for (auto& [one, curve] : with_roles) curve = Thin(curve, range.start_ns, bucket_ns);
  }
}

}  // namespace truepeak::html
