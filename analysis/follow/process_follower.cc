#include "analysis/follow/process_follower.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/job/ranks.h"
#include "base/clock.h"

namespace truepeak {
namespace {

// How long a process may take to make its buffers file, or its parent to seal its trace.
constexpr uint64_t kPatienceNs = 2'000'000'000;

Warning OutOfReach(const trace::Process& process) {
  const std::string remedy =
      SharesOurClock(process)
          ? "Run truepeak as the job's user, and in its container or with its TRUEPEAK_BUFFER_DIR"
          : absl::StrCat("Run truepeak on ", process.host());
  return {"buffers_unreachable", process.pid(),
          "no figures until the process ends: its .buffers file cannot be read here. " + remedy};
}

void LimitByLaterPeaks(ProcessView& view, const ProcessView& later) {
  std::map<std::pair<Series, std::string_view>, int64_t> peaks;
  for (const Reading& reading : later.readings)
    peaks[{reading.series, reading.scope}] = *reading.peak;
  for (Reading& reading : view.readings) {
    if (!IsOnDevice(reading.series, kUsed) && !IsOnDevice(reading.series, kAllocated)) continue;
    // A scope that held nothing but the slab has no reading any more, and so gets 0.
    const int64_t peak = peaks[{reading.series, reading.scope}];
    for (std::optional<int64_t>* bytes : {&reading.current, &reading.peak, &reading.recent_peak}) {
      if (*bytes > peak) *bytes = peak;
    }
  }
}

}  // namespace

ProcessFollower::ProcessFollower(std::filesystem::path path, trace::Process process,
                                 uint64_t window_ns)
    : path_(std::move(path)),
      process_(std::move(process)),
      window_ns_(window_ns),
      replay_(std::make_unique<RunningReplay>(path_, process_, window_ns)),
      first_seen_ns_(ClockNs()) {}

bool ProcessFollower::Update(uint64_t budget_ns) {
  const uint64_t now_ns = ClockNs();
  recent_peaks_.ForgetBefore(now_ns - std::min(now_ns, window_ns_));
  if (is_finished()) return true;
  const bool has_caught_up = replay_->Advance(now_ns + budget_ns);
  const bool is_revised = Revise(budget_ns);
  Refresh(has_caught_up);
  if (replay_->is_over() && successor_ == nullptr && !replay_->has_erred() && !MayYetBeSealed()) {
    end_ns_ = replay_->EndNs();
    replay_ = nullptr;
  }
  return has_caught_up && is_revised;
}

// Whether nothing is left to do for now.
bool ProcessFollower::Revise(uint64_t budget_ns) {
  const uint64_t start_ns = ClockNs();
  if (successor_ == nullptr) {
    // A process that makes it err again and again gets a tenth of the time for revisions.
    const bool is_due = replay_->is_over() || start_ns >= revised_at_ns_ + 9 * revision_cost_ns_;
    if (!replay_->has_erred() || !is_due) return true;
    successor_ = std::make_unique<RunningReplay>(path_, process_, window_ns_);
    revision_cost_ns_ = 0;
  }
  const bool has_caught_up = successor_->Advance(start_ns + budget_ns);
  revision_cost_ns_ += ClockNs() - start_ns;
  if (!has_caught_up) return false;
  replay_ = std::move(successor_);
  revised_at_ns_ = ClockNs();
  recent_peaks_ = {};
  unripe_views_.clear();
  // So that the new recent peaks are taken, even after its end.
  view_.state = std::min(view_.state, ProcessView::kRunning);
  return true;
}

void ProcessFollower::Refresh(bool has_caught_up) {
  const uint64_t now_ns = ClockNs();
  const bool has_figures = view_.state >= ProcessView::kRunning;
  if (has_caught_up && replay_->trace().state() == GrowingTrace::State::kOutOfReach) {
    if (view_.state == ProcessView::kCatchingUp && now_ns < first_seen_ns_ + kPatienceNs) return;
    view_ = {};
    view_.state = ProcessView::kOutOfReach;
    view_.warnings.push_back(OutOfReach(process_));
    return;
  }
  ProcessView view;
  if (SharesOurClock(process_) && !replay_->is_over()) {
    view.as_of_ns = std::max(replay_->reached_ns(), process_.start_ns());
  }
  // Figures from the middle of a backlog would pass for those of the present.
  if (!has_figures && !has_caught_up && unripe_views_.empty()) {
    view_ = std::move(view);
    return;
  }
  replay_->Show(view);
  unripe_views_.emplace_back(now_ns, std::move(view));
  ShowRipeViews();
}

// A summary's tail counts a slab as used until its first tensor, and is then rewritten. So its
// figures wait for that, and may not exceed the peaks that are found later.
void ProcessFollower::ShowRipeViews() {
  const uint64_t now_ns = unripe_views_.back().first;
  const uint64_t wait_ns = replay_->is_provisional() ? RunningReplay::kScoutingLeadNs : 0;
  for (; !unripe_views_.empty() && unripe_views_.front().first + wait_ns <= now_ns;
       unripe_views_.pop_front()) {
    ProcessView& view = unripe_views_.front().second;
    if (unripe_views_.size() > 1) LimitByLaterPeaks(view, unripe_views_.back().second);
    if (view_.state != ProcessView::kEnded) recent_peaks_.Add(now_ns, view.readings);
    for (Reading& reading : view.readings) reading.recent_peak.reset();
    view_ = std::move(view);
  }
}

bool ProcessFollower::MayYetBeSealed() {
  if (replay_->trace().file().end) return false;
  if (seen_over_ns_ == 0) seen_over_ns_ = ClockNs();
  // The program that it has become may be slow to load, or one that cannot be recorded.
  if (view_.end.kind == ProcessEnd::kExec && MayBeAlive(process_)) return true;
  return SharesOurClock(process_) && ClockNs() < seen_over_ns_ + kPatienceNs;
}

ProcessView ProcessFollower::View() const {
  ProcessView view = view_;
  view.host = process_.host();
  view.pid = process_.pid();
  view.rank = RankOf(process_);
  recent_peaks_.Show(view.readings);
  return view;
}

}  // namespace truepeak
