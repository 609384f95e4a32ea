#include "analysis/follow/job_follower.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/job/python_arguments.h"
#include "analysis/job/ranks.h"
#include "base/clock.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// Of one process in one update, and of all that are new.
constexpr uint64_t kUpdateBudgetNs = 100'000'000;

// The file name of the program; for Python, of the script or the module.
std::string ProgramName(const trace::Process& process) {
  if (process.argv().empty() || Basename(process.argv(0)).empty()) return "(unnamed)";
  const std::string_view program = Basename(process.argv(0));
  if (!program.starts_with("python")) return std::string(program);
  const std::vector<std::string> words(process.argv().begin() + 1, process.argv().end());
  const PythonArguments python = ParsePythonArguments(words);
  return std::string(Basename(python.program).empty() ? program : Basename(python.program));
}

}  // namespace

JobFollower::JobFollower(std::filesystem::path folder, uint64_t window_ns)
    : new_traces_(std::move(folder)), window_ns_(window_ns) {}

bool JobFollower::Update() {
  // First, so that the process whose seat a new one should get is seen to have ended.
  FindNewProcesses();
  bool is_done = true;
  for (Seat& seat : seats_) is_done &= seat.process->Update(kUpdateBudgetNs);
  const uint64_t now_ns = ClockNs();
  for (; !arrivals_.empty() && ClockNs() < now_ns + kUpdateBudgetNs; arrivals_.pop_front()) {
    is_done &= Admit(std::move(arrivals_.front()));
  }
  for (Seat& seat : seats_) seat.earlier_peaks.ForgetBefore(now_ns - std::min(now_ns, window_ns_));
  FreeOldSeats();
  return is_done && arrivals_.empty();
}

void JobFollower::FindNewProcesses() {
  if (new_traces_.NoticeNewRun()) {
    arrivals_.clear();
    seats_.clear();
    has_own_traces_ = false;
    foreign_count_ = 0;
  }
  for (NewTraces::Found& found : new_traces_.Poll()) {
    has_own_traces_ |= SharesOurClock(found.process);
    arrivals_.push_back(std::move(found));
  }
  if (!has_own_traces_) return;
  foreign_count_ += std::erase_if(
      arrivals_, [](const NewTraces::Found& found) { return !SharesOurClock(found.process); });
  foreign_count_ += std::erase_if(
      seats_, [](const Seat& seat) { return !SharesOurClock(seat.process->process()); });
}

bool JobFollower::Admit(NewTraces::Found found) {
  ++process_count_;
  const std::string program = ProgramName(found.process);
  const std::optional<uint32_t> rank = RankOf(found.process);
  Seat* chosen = nullptr;
  std::set<int> numbers;
  for (Seat& seat : seats_) {
    const ProcessFollower& holder = *seat.process;
    if (seat.program != program || seat.rank != rank ||
        holder.process().host() != found.process.host()) {
      continue;
    }
    numbers.insert(seat.number);
    const bool is_vacant = holder.is_finished() && holder.end_ns() <= found.process.start_ns();
    if (is_vacant && (chosen == nullptr || seat.number < chosen->number)) chosen = &seat;
  }
  if (chosen != nullptr) {
    chosen->earlier_peaks.Absorb(std::move(chosen->process->recent_peaks()));
  } else {
    chosen = &seats_.emplace_back(Seat{program, rank, 1, nullptr, {}});
    while (numbers.contains(chosen->number)) ++chosen->number;
  }
  chosen->process = std::make_unique<ProcessFollower>(std::move(found.path),
                                                      std::move(found.process), window_ns_);
  return chosen->process->Update(kUpdateBudgetNs);
}

// The last figures of a job stay on show, but not those of every program that it ever ran.
void JobFollower::FreeOldSeats() {
  constexpr size_t kOldSeatsKept = 32;
  const auto is_old = [](const Seat& seat) {
    return seat.process->is_finished() && seat.process->recent_peaks().empty() &&
           seat.earlier_peaks.empty();
  };
  if (static_cast<size_t>(std::ranges::count_if(seats_, is_old)) <= kOldSeatsKept) return;
  std::vector<std::tuple<bool, uint64_t, Seat*>> old;
  for (Seat& seat : seats_) {
    if (!is_old(seat)) continue;
    const ProcessView view = seat.process->View();
    if (view.step_count > 0 && seat.rank) continue;
    old.emplace_back(view.Matters(), seat.process->end_ns(), &seat);
  }
  std::ranges::sort(old, std::greater());
  for (size_t i = kOldSeatsKept; i < old.size(); ++i) std::get<Seat*>(old[i])->process = nullptr;
  std::erase_if(seats_, [](const Seat& seat) { return seat.process == nullptr; });
}

JobView JobFollower::View() const {
  JobView job{{}, new_traces_.Warnings(), process_count_, foreign_count_, window_ns_};
  std::set<std::tuple<std::string, std::optional<uint32_t>, std::string>> taken;
  for (const Seat& seat : seats_) {
    ProcessView& view = job.processes.emplace_back(seat.process->View());
    view.name = seat.number == 1 ? seat.program : absl::StrCat(seat.program, "#", seat.number);
    // A program may itself be called "x#2".
    while (!taken.emplace(view.host, view.rank, view.name).second) view.name += "#";
    seat.earlier_peaks.Show(view.readings);
  }
  std::ranges::stable_sort(job.processes, {},
                           [](const ProcessView& view) { return std::tie(view.host, view.rank); });
  return job;
}

bool JobFollower::is_over() const {
  const auto is_finished = [](const Seat& seat) { return seat.process->is_finished(); };
  return (!seats_.empty() || !new_traces_.Warnings().empty()) && arrivals_.empty() &&
         !new_traces_.is_waiting() && std::ranges::all_of(seats_, is_finished);
}

}  // namespace truepeak
