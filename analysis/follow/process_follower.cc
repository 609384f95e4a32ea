#include "analysis/follow/process_follower.h"

#include <algorithm>
#include <csignal>
#include <utility>

namespace truepeak {
namespace {

// How long a process may take to make its buffers file, or its parent to seal its trace.
constexpr uint64_t kPatienceNs = 2'000'000'000;

// Whether the process's pid is in use on this machine.
bool MayBeAlive(const trace::Process& process) {
  const auto pid = static_cast<pid_t>(process.pid());
  return SharesOurClock(process) && pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

Warning OutOfReach(const trace::Process& process) {
  const std::string remedy =
      SharesOurClock(process)
          ? "Run truepeak as the job's user, and in its container or with its TRUEPEAK_BUFFER_DIR"
          : "Run truepeak on " + process.host();
  return {"buffers_unreachable", process.pid(),
          "no figures until the process ends: its .buffers file cannot be read here. " + remedy};
}

// Whether a device's peak has fallen, which happens only when a block turns out to be a slab.
bool HasBeenRevised(const ProcessReport& earlier, const ProcessReport& later) {
  return std::ranges::any_of(earlier.peaks, [&](const auto& entry) {
    return IsOnDevice(entry.first) && entry.second.bytes > later.PeakOf(entry.first);
  });
}

}  // namespace

ProcessFollower::ProcessFollower(const std::filesystem::path& path, const FollowSettings& settings)
    : settings_(settings), scanner_(path), first_seen_ns_(settings.now_ns()) {
  ShowNoFigures(ProcessStatus::kCatchingUp, {});
}

bool ProcessFollower::Update(const TraceNames& names, bool parent_runs) {
  const uint64_t now_ns = settings_.now_ns();
  recent_peaks_.ForgetBefore(now_ns - std::min(now_ns, settings_.window_ns));
  if (is_finished_) return true;
  // Sealing may replace the chunks being replayed, so rescan an ended trace only once caught up.
  if (file().running_at_ns || !is_in_backlog_) Scan(now_ns);
  if (!is_lost_ && scanner_.is_behind()) return false;
  if (IsOutOfReach()) {
    if (state_ != ProcessStatus::kCatchingUp || now_ns >= first_seen_ns_ + kPatienceNs) {
      ShowNoFigures(ProcessStatus::kOutOfReach, {OutOfReach(file().process)});
    }
    return true;
  }

  if (replay_ == nullptr) replay_ = NewReplay();
  const bool has_caught_up = replay_->Advance();
  replay_->launches().ForgetReapedChildren(names);
  is_in_backlog_ = !Revise() || !has_caught_up;
  // While catching up, the figures are old. Never publish them as the first or the final result.
  if (has_caught_up || (state_ == ProcessStatus::kRunning && file().running_at_ns)) Show(now_ns);
  if (has_ended() && !is_in_backlog_ && !replay_->has_erred() &&
      !MayYetBeSealed(now_ns, parent_runs)) {
    is_finished_ = true;
    replay_ = nullptr;
  }
  return !is_in_backlog_;
}

void ProcessFollower::Scan(uint64_t now_ns) {
  constexpr uint64_t kBytesAtATime = 64 << 20;
  if (is_lost_) return;
  const absl::Status status = scanner_.Update(now_ns, kBytesAtATime);
  is_lost_ = !status.ok();
  if (!is_lost_ || has_ended()) return;
  scanner_.file().running_at_ns.reset();
  scanner_.file().warnings.push_back(
      absl::IsNotFound(status)
          ? Warning("missing_trace", file().process.pid(),
                    file().path.string() + ": the file was removed while it was read")
          : UnusableTrace(file().path, status));
}

// Whether the process may still run but its buffers file cannot be read. Events of any age may then
// be missing, so no figures are shown.
bool ProcessFollower::IsOutOfReach() const {
  const trace::Process& process = file().process;
  if (file().end || scanner_.has_buffers() || is_lost_ || has_ended()) return false;
  if (scanner_.has_stopped()) return false;
  return !SharesOurClock(process) || MayBeAlive(process) || !process.buffers_path().empty();
}

std::unique_ptr<RunningReplay> ProcessFollower::NewReplay() const {
  return std::make_unique<RunningReplay>(scanner_, settings_.retention, WindowStartNs());
}

// The start of the trailing window of recent peaks, on the process's clock.
uint64_t ProcessFollower::WindowStartNs() const {
  const trace::Process& process = file().process;
  const auto now_ns = static_cast<int64_t>(
      SharesOurClock(process)
          ? settings_.now_ns()
          : process.start_ns() + (ClockNs(CLOCK_REALTIME) - process.start_unix_ns()));
  return std::max<int64_t>(now_ns - static_cast<int64_t>(settings_.window_ns), 0);
}

// If `replay_` has erred, advances the replay that will replace it. False while that catches up.
bool ProcessFollower::Revise() {
  const uint64_t start_ns = settings_.now_ns();
  if (successor_ == nullptr) {
    // Limit revisions to a tenth of the time, in case a running process causes one after another.
    const bool is_due = !file().running_at_ns || start_ns >= revised_at_ns_ + 9 * revision_cost_ns_;
    if (!replay_->has_erred() || !is_due) return true;
    successor_ = NewReplay();
    revision_cost_ns_ = 0;
  }
  const bool has_caught_up = successor_->Advance();
  revision_cost_ns_ += settings_.now_ns() - start_ns;
  if (!has_caught_up) return false;
  replay_ = std::move(successor_);
  revised_at_ns_ = settings_.now_ns();
  recent_peaks_ = {};
  waiting_polls_.clear();
  // Go back to kRunning, since Show ignores the recent peaks of a process that has already ended.
  state_ = std::min(state_, ProcessStatus::kRunning);
  return true;
}

// Publishes the replay's result. The tail of a summary trace counts a slab as used until its first
// tensor, and is then rewritten. So a result from a tail is held back for kLookaheadNs, and is
// dropped if its peaks have been revised meanwhile.
void ProcessFollower::Show(uint64_t now_ns) {
  const bool runs = file().running_at_ns.has_value();
  const uint64_t as_of_ns = runs && SharesOurClock(file().process)
                                ? std::max(replay_->reached_ns(), file().process.start_ns())
                                : 0;
  const std::shared_ptr<const ProcessResult> latest = replay_->Result();
  waiting_polls_.push_back({now_ns, as_of_ns, latest, replay_->TakePollPeaks()});
  if (!runs) end_ns_ = replay_->EndNs();
  if (!runs && (has_ended() || end_ns_ + 1 < WindowStartNs())) waiting_polls_.back().peaks.clear();

  const uint64_t wait_ns = replay_->is_provisional() ? RunningReplay::kLookaheadNs : 0;
  for (; !waiting_polls_.empty() && waiting_polls_.front().time_ns + wait_ns <= now_ns;
       waiting_polls_.pop_front()) {
    const Poll& poll = waiting_polls_.front();
    recent_peaks_.Add(now_ns, poll.peaks);
    if (HasBeenRevised(poll.result->report, latest->report)) continue;
    result_ = poll.result;
    as_of_ns_ = poll.as_of_ns;
    state_ = runs ? ProcessStatus::kRunning : ProcessStatus::kEnded;
  }
  recent_peaks_.LimitTo(latest->report);
  if (has_ended() && !seen_ended_ns_) seen_ended_ns_ = now_ns;
}

void ProcessFollower::ShowNoFigures(ProcessStatus::State state, std::vector<Warning> warnings) {
  ProcessResult result{{}, std::move(warnings), Launches(file()), {}};
  result.report.id = file().id();
  result.report.file = &file();
  result.report.info = file().process;
  result.report.end.kind = ProcessEnd::kRunning;
  result_ = std::make_shared<const ProcessResult>(std::move(result));
  state_ = state;
  as_of_ns_ = 0;
}

// Whether whoever reaps this ended process may still append its exit status to the trace.
bool ProcessFollower::MayYetBeSealed(uint64_t now_ns, bool parent_runs) const {
  const trace::Process& process = file().process;
  if (is_lost_ || !SharesOurClock(process)) return false;
  if (file().end)
    return now_ns < std::min(file().end->time_ns(), *seen_ended_ns_) + kPatienceNs / 2;
  // Wait while the pid exists. After an exec, the next program may be slow to load or unrecordable.
  // Otherwise the process may be a zombie, which its parent can reap at any time.
  const bool is_awaited = parent_runs || result_->report.end.kind == ProcessEnd::kExec;
  if (is_awaited && MayBeAlive(process)) return true;
  return now_ns < *seen_ended_ns_ + kPatienceNs;
}

ProcessStatus ProcessFollower::Status() const {
  ProcessStatus status;
  status.state = state_;
  status.as_of_ns = as_of_ns_;
  status.warnings = result_->warnings;
  recent_peaks_.RaiseOthers(status.recent_peaks);
  return status;
}

}  // namespace truepeak
