#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/follow/job_view.h"

namespace truepeak {

// The highest of each series and scope over a trailing window. A level counts from when it is
// added, not from when it was reached, so it is on show for the whole window however late it came.
class RecentPeaks {
 public:
  // Takes the readings' recent peaks. Times may not go back.
  void Add(uint64_t time_ns, const std::vector<Reading>& readings);
  // Takes over all that `later` has, which was added after all of its own.
  void Absorb(RecentPeaks later);
  void ForgetBefore(uint64_t time_ns);

  // Raises the readings' recent peaks to its own, and adds readings for those that they lack.
  void Show(std::vector<Reading>& readings) const;

  bool empty() const { return windows_.empty(); }

 private:
  struct High {
    uint64_t time_ns;
    int64_t bytes;
    Accuracy accuracy;
  };
  struct Trail {
    void Add(const High& high);

    bool nested = false;
    // Each is higher than all later ones.
    std::deque<High> highs;
  };
  using Key = std::pair<Series, std::string>;

  std::map<Key, Trail> windows_;
};

}  // namespace truepeak
