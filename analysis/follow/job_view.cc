#include "analysis/follow/job_view.h"

#include "analysis/job/process_roles.h"

namespace truepeak {

bool ProcessView::Matters() const {
  if (step_count > 0 || open_step || !devices.empty() || !warnings.empty()) return true;
  int64_t host_bytes = 0;
  for (const Reading& reading : readings) {
    if (!reading.scope.empty()) return true;
    if (reading.series <= kHostShared) host_bytes += reading.peak.value_or(0);
  }
  return host_bytes >= kHelperLimitBytes;
}

}  // namespace truepeak
