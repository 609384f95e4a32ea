#include "analysis/replay/curves.h"

#include <utility>

namespace truepeak {
namespace {

uint64_t BucketOf(uint64_t time_ns, uint64_t start_ns, uint64_t bucket_ns) {
  return (std::max(time_ns, start_ns) - start_ns) / std::max<uint64_t>(bucket_ns, 1);
}

template <typename Point>
std::vector<Point> ThinPoints(const std::vector<Point>& curve, uint64_t start_ns,
                              uint64_t bucket_ns) {
  Thinner<Point> thinner;
  for (const Point& point : curve) thinner.Add(BucketOf(point.time_ns, start_ns, bucket_ns), point);
  return std::move(thinner).Finish();
}

}  // namespace

template <typename Point>
void Thinner<Point>::Add(uint64_t bucket, const Point& point) {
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
  if (!point.HasLevelOf(open_->last)) open_->last = point;
}

template <typename Point>
std::vector<Point> Thinner<Point>::Finish() && {
  Close();
  return std::move(curve_);
}

template <typename Point>
void Thinner<Point>::Close() {
  if (!open_) return;
  if (open_->lowest_is_later) std::swap(open_->lowest, open_->highest);
  for (const Point* point : {&open_->lowest, &open_->highest, &open_->last}) {
    if (curve_.empty() || !curve_.back().HasLevelOf(*point)) curve_.push_back(*point);
  }
}

template class Thinner<CurvePoint>;
template class Thinner<RolePoint>;

Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns) {
  return ThinPoints(curve, start_ns, bucket_ns);
}

RoleCurve Thin(const RoleCurve& curve, uint64_t start_ns, uint64_t bucket_ns) {
  return ThinPoints(curve, start_ns, bucket_ns);
}

CurveTracer::CurveTracer(const ProcessReport& process, const CurveRequest& request)
    : process_(process),
      request_(request),
      start_ns_(std::max(process.info.start_ns(), request.range.start_ns)),
      now_ns_(start_ns_) {
  for (const auto& [series, max_size] : request.with_composition) {
    const bool can_have_roles =
        series == kHostTensors || IsOnDevice(series, kUsed) || IsOnDevice(series, kAllocated);
    GrownTo(series, compositions_) = std::make_unique<OpenComposition>(
        OpenComposition{{start_ns_, request.bucket_ns, max_size}, can_have_roles});
    compositions_[series]->by_holder.SetLevel(start_ns_, 0);
  }
}

bool CurveTracer::MoveTo(uint64_t time_ns) {
  is_before_range_ = time_ns < request_.range.start_ns;
  now_ns_ = std::max(time_ns, start_ns_);
  // Divide only on entering a new bucket: a division for each event would slow the replay.
  if (now_ns_ - start_ns_ >= (bucket_ + 1) * request_.bucket_ns) {
    bucket_ = BucketOf(now_ns_, start_ns_, request_.bucket_ns);
  }
  return time_ns <= request_.range.end_ns;
}

void CurveTracer::OnSummary() {
  if (std::exchange(is_summary_, true)) return;
  for (const auto& [series, max_size] : request_.with_composition) {
    compositions_[series]->by_holder.EndLevel(now_ns_);
    compositions_[series]->now = {};
  }
}

void CurveTracer::OnHolding(Series series, const Holding& change) {
  OpenComposition* composition = CompositionOf(series);
  if (composition == nullptr || is_summary_ || now_ns_ > request_.range.end_ns) return;
  composition->by_holder.Hold(now_ns_, change);
  if (!composition->can_have_roles) return;
  Role role = change.role;
  composition->has_roles |= role != Role::kUnknown;
  if (role == Role::kUnknown) {
    const auto [known, is_new] = composition->unlabelled.try_emplace(change.stack, Role::kOther);
    if (is_new && request_.role_of_unlabelled) {
      known->second = request_.role_of_unlabelled(change.stack, series);
    }
    role = known->second;
  }
  composition->now.by_role[static_cast<size_t>(role)] += change.bytes;
}

void CurveTracer::OnLevel(Series series, int64_t bytes) {
  if (now_ns_ > request_.range.end_ns) return;
  CurveThinner& thinner = GrownTo(series, by_series_);
  if (is_before_range_) thinner = {};
  thinner.Add(bucket_, {now_ns_, bytes});

  OpenComposition* composition = CompositionOf(series);
  if (composition == nullptr) return;
  if (!is_summary_) composition->by_holder.SetLevel(now_ns_, bytes, is_before_range_);
  if (!composition->can_have_roles) return;
  if (is_before_range_) composition->by_role = {};
  composition->now.time_ns = now_ns_;
  composition->now.bytes = bytes;
  composition->by_role.Add(bucket_, composition->now);
}

std::map<Series, Composition> CurveTracer::TakeCompositions() {
  std::map<Series, Composition> all;
  for (const auto& [series, max_size] : request_.with_composition) {
    const std::unique_ptr<OpenComposition> open = std::move(compositions_[series]);
    all[series] = {open->has_roles ? std::move(open->by_role).Finish() : RoleCurve(),
                   std::move(open->by_holder).Finish()};
  }
  return all;
}

std::map<Series, Curve> CurveTracer::Finish() && {
  std::map<Series, Curve> curves;
  for (const auto& [series, peak] : process_.peaks) {
    if (series < by_series_.size()) curves[series] = std::move(by_series_[series]).Finish();
  }
  return curves;
}

}  // namespace truepeak
