#include "analysis/replay/curves.h"

#include <utility>

namespace truepeak {
namespace {

uint64_t BucketOf(uint64_t time_ns, uint64_t start_ns, uint64_t bucket_ns) {
  return (std::max(time_ns, start_ns) - start_ns) / std::max<uint64_t>(bucket_ns, 1);
}

}  // namespace

void CurveThinner::Add(uint64_t bucket, CurvePoint point) {
  if (!open_ || open_->number != bucket) {
    Close();
    open_ = {bucket, point, point, point, false};
  }
  if (point.bytes > open_->highest.bytes) {
    open_->highest = point;
    open_->lowest_is_later = false;
  } else if (point.bytes < open_->lowest.bytes) {
    open_->lowest = point;
    open_->lowest_is_later = true;
  }
  if (point.bytes != open_->last.bytes) open_->last = point;
}

Curve CurveThinner::Finish() && {
  Close();
  return std::move(curve_);
}

void CurveThinner::Close() {
  if (!open_) return;
  if (open_->lowest_is_later) std::swap(open_->lowest, open_->highest);
  for (const CurvePoint& point : {open_->lowest, open_->highest, open_->last}) {
    if (curve_.empty() || curve_.back().bytes != point.bytes) curve_.push_back(point);
  }
}

Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns) {
  CurveThinner thinner;
  for (const CurvePoint& point : curve) {
    thinner.Add(BucketOf(point.time_ns, start_ns, bucket_ns), point);
  }
  return std::move(thinner).Finish();
}

CurveTracer::CurveTracer(const ProcessReport& process, const CurveRequest& request)
    : process_(process),
      request_(request),
      start_ns_(std::max(process.info.start_ns(), request.range.start_ns)),
      now_ns_(start_ns_) {}

bool CurveTracer::MoveTo(uint64_t time_ns) {
  is_before_range_ = time_ns < request_.range.start_ns;
  now_ns_ = std::max(time_ns, start_ns_);
  // Divide only on entering a new bucket: a division for each event would slow the replay.
  if (now_ns_ - start_ns_ >= (bucket_ + 1) * request_.bucket_ns) {
    bucket_ = BucketOf(now_ns_, start_ns_, request_.bucket_ns);
  }
  return time_ns <= request_.range.end_ns;
}

void CurveTracer::OnLevel(Series series, int64_t bytes) {
  if (now_ns_ > request_.range.end_ns) return;
  CurveThinner& thinner = GrownTo(series, by_series_);
  if (is_before_range_) thinner = {};
  thinner.Add(bucket_, {now_ns_, bytes});
}

std::map<Series, Curve> CurveTracer::Finish() && {
  std::map<Series, Curve> curves;
  for (const auto& [series, peak] : process_.peaks) {
    if (series < by_series_.size()) curves[series] = std::move(by_series_[series]).Finish();
  }
  return curves;
}

}  // namespace truepeak
