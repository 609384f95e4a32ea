#include "analysis/replay/curves.h"

#include <algorithm>
#include <optional>

#include "analysis/replay/memory_replay.h"

namespace truepeak {
namespace {

uint64_t BucketOf(uint64_t time_ns, uint64_t start_ns, uint64_t bucket_ns) {
  return (std::max(time_ns, start_ns) - start_ns) / std::max<uint64_t>(bucket_ns, 1);
}

class Thinner {
 public:
  void Add(uint64_t bucket, CurvePoint point) {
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

  Curve Finish() && {
    Close();
    return std::move(curve_);
  }

 private:
  struct Bucket {
    uint64_t number;
    CurvePoint highest;
    CurvePoint lowest;
    CurvePoint last;
    // Times do not tell, since they may be equal.
    bool lowest_is_later;
  };

  void Close() {
    if (!open_) return;
    if (open_->lowest_is_later) std::swap(open_->lowest, open_->highest);
    for (const CurvePoint& point : {open_->lowest, open_->highest, open_->last}) {
      if (curve_.empty() || curve_.back().bytes != point.bytes) curve_.push_back(point);
    }
  }

  std::optional<Bucket> open_;
  Curve curve_;
};

struct Thinners : MemoryListener {
  void OnLevel(Series series, int64_t bytes) override {
    if (series >= by_series.size()) by_series.resize(series + 1);
    if (before_span) by_series[series] = {};
    by_series[series].Add(bucket, {now_ns, bytes});
  }

  uint64_t now_ns = 0;
  uint64_t bucket = 0;
  bool before_span = true;
  std::vector<Thinner> by_series;
};

}  // namespace

std::map<Series, Curve> TraceCurves(const ProcessReport& process, uint64_t bucket_ns,
                                    TimeRange span) {
  const uint64_t start_ns = std::max(process.info.start_ns(), span.start_ns);
  Thinners thinners;
  thinners.now_ns = start_ns;
  MemoryReplay memory(*process.file, {&thinners});
  EventReader reader(*process.file);
  while (const Event* event = reader.Next()) {
    if (event->time_ns > span.end_ns) break;
    thinners.before_span = event->time_ns < span.start_ns;
    thinners.now_ns = std::max(event->time_ns, start_ns);
    thinners.bucket = BucketOf(event->time_ns, start_ns, bucket_ns);
    memory.Apply(*event);
  }
  std::map<Series, Curve> curves;
  for (const auto& [series, peak] : process.peaks) {
    if (series < thinners.by_series.size()) {
      curves[series] = std::move(thinners.by_series[series]).Finish();
    }
  }
  return curves;
}

Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns) {
  Thinner thinner;
  for (const CurvePoint& point : curve) {
    thinner.Add(BucketOf(point.time_ns, start_ns, bucket_ns), point);
  }
  return std::move(thinner).Finish();
}

}  // namespace truepeak
