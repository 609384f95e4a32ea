#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/model/report.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// From this time on, until the next point, the series had this level.
struct CurvePoint {
  uint64_t time_ns = 0;
  int64_t bytes = 0;

  bool operator==(const CurvePoint&) const = default;
};

using Curve = std::vector<CurvePoint>;

// Thins a curve so that no spike is dropped: of each bucket of time it keeps the highest, the
// lowest and the last level, at their own times.
class CurveThinner {
 public:
  void Add(uint64_t bucket, CurvePoint point);
  Curve Finish() &&;

 private:
  struct Bucket {
    uint64_t number;
    CurvePoint highest;
    CurvePoint lowest;
    CurvePoint last;
    // Whether `lowest` came after `highest`. Their times do not tell, since they may be equal.
    bool lowest_is_later;
  };

  void Close();

  std::optional<Bucket> open_;
  Curve curve_;
};

// Thins a curve further, with buckets that count from `start_ns`.
Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns);

struct CurveRequest {
  uint64_t bucket_ns = 0;
  // Buckets count from the start of this range, or of the process if that is later. Each curve
  // begins there, at the level that its series had then.
  TimeRange range{};
};

// The part of ReplayDetails that draws each series of a process over time.
class CurveTracer : public MemoryListener {
 public:
  CurveTracer(const ProcessReport& process, const CurveRequest& request);

  // Call before each event is replayed. Returns false once the requested range is over.
  bool MoveTo(uint64_t time_ns);
  void OnLevel(Series series, int64_t bytes) override;
  std::map<Series, Curve> Finish() &&;

 private:
  const ProcessReport& process_;
  CurveRequest request_;
  uint64_t start_ns_;
  uint64_t now_ns_;
  uint64_t bucket_ = 0;
  bool is_before_range_ = true;
  std::vector<CurveThinner> by_series_;
};

}  // namespace truepeak
