#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/model/report.h"
#include "analysis/replay/holder_timeline.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// From this time on, until the next point, the series had this level.
struct CurvePoint {
  uint64_t time_ns = 0;
  int64_t bytes = 0;

  bool operator==(const CurvePoint&) const = default;
  bool HasLevelOf(const CurvePoint& other) const { return bytes == other.bytes; }
};

using Curve = std::vector<CurvePoint>;

// A point whose level is divided among roles. Where the trace is a summary, all roles are 0.
struct RolePoint : CurvePoint {
  std::array<int64_t, kRoleNames.size()> by_role{};

  bool HasLevelOf(const RolePoint& other) const {
    return bytes == other.bytes && by_role == other.by_role;
  }
};

using RoleCurve = std::vector<RolePoint>;

// Thins a curve so that no spike is dropped: of each bucket of time it keeps the highest, the
// lowest and the last level, at their own times.
template <typename Point>
class Thinner {
 public:
  void Add(uint64_t bucket, const Point& point);
  std::vector<Point> Finish() &&;

 private:
  struct Bucket {
    uint64_t number;
    Point highest;
    Point lowest;
    Point last;
    // Whether `lowest` came after `highest`. Their times do not tell, since they may be equal.
    bool lowest_is_later;
  };

  void Close();

  std::optional<Bucket> open_;
  std::vector<Point> curve_;
};

using CurveThinner = Thinner<CurvePoint>;

// Thins a curve further, with buckets that count from `start_ns`.
Curve Thin(const Curve& curve, uint64_t start_ns, uint64_t bucket_ns);
RoleCurve Thin(const RoleCurve& curve, uint64_t start_ns, uint64_t bucket_ns);

struct CurveRequest {
  uint64_t bucket_ns = 0;
  // Buckets count from the start of this range, or of the process if that is later. Each curve
  // begins there, at the level that its series had then.
  TimeRange range{};
  // The series that get a Composition, each with the limit of its HolderTimeline. None is sampled.
  std::map<Series, size_t> with_composition{};
  // The role under which a Composition counts a stack's blocks that have no label. By default
  // `other`.
  std::function<Role(StackId, Series)> role_of_unlabelled{};
};

// What a series was made of over time.
struct Composition {
  // Empty for a series whose blocks have no roles.
  RoleCurve by_role;
  // It ends where the trace becomes a summary.
  HolderTimeline by_holder;
};

// The part of ReplayDetails that draws each series of a process over time.
class CurveTracer : public MemoryListener {
 public:
  CurveTracer(const ProcessReport& process, const CurveRequest& request);

  // Call before each event is replayed. Returns false once the requested range is over.
  bool MoveTo(uint64_t time_ns);
  // Call before each event of a summary. Its levels come without their holders.
  void OnSummary();
  void OnHolding(Series series, const Holding& change);
  void OnLevel(Series series, int64_t bytes) override;

  std::map<Series, Composition> TakeCompositions();
  std::map<Series, Curve> Finish() &&;

 private:
  struct OpenComposition {
    HolderTimelineBuilder by_holder;
    bool can_have_roles;
    bool has_roles = false;
    RolePoint now{};
    Thinner<RolePoint> by_role{};
    // Remembers the results of CurveRequest::role_of_unlabelled.
    absl::flat_hash_map<StackId, Role> unlabelled{};
  };

  OpenComposition* CompositionOf(Series series) {
    return series < compositions_.size() ? compositions_[series].get() : nullptr;
  }

  const ProcessReport& process_;
  CurveRequest request_;
  uint64_t start_ns_;
  uint64_t now_ns_;
  uint64_t bucket_ = 0;
  bool is_before_range_ = true;
  bool is_summary_ = false;
  std::vector<CurveThinner> by_series_;
  std::vector<std::unique_ptr<OpenComposition>> compositions_;  // Indexed by series.
};

}  // namespace truepeak
