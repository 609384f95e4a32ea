#include "interpose/accounting/role_peaks.h"

#include <algorithm>

namespace truepeak::accounting {
namespace {

bool HasRoles(Series series) { return series == kHostTensors || IsOnDevice(series, kAllocated); }

}  // namespace

void RolePeaks::OnNewRole(SlabClassifier::BlockId block, Series series, const Holding& held,
                          Role role) {
  if (!HasRoles(series)) return;
  Track& track = tracks_[series];
  for (Peak* peak : {&track.now, &track.of_interval, &track.of_last_step}) {
    if (block >= peak->next_block) continue;
    peak->by_role[static_cast<size_t>(held.role)] -= held.bytes;
    peak->by_role[static_cast<size_t>(role)] += held.bytes;
  }
}

void RolePeaks::EndInterval(bool was_a_step) {
  for (auto& [series, track] : tracks_) {
    if (was_a_step) track.of_last_step = track.of_interval;
    track.of_interval = track.now;
  }
}

void RolePeaks::Change(SlabClassifier::BlockId block, Series series, const Holding& change) {
  if (!HasRoles(series)) return;
  Track& track = tracks_[series];
  track.now.by_role[static_cast<size_t>(change.role)] += change.bytes;
  track.now.bytes += change.bytes;
  track.now.next_block = std::max(track.now.next_block, block + 1);
  if (track.now.bytes > track.of_interval.bytes) track.of_interval = track.now;
}

}  // namespace truepeak::accounting
