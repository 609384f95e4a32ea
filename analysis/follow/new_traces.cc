#include "analysis/follow/new_traces.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/sys.h"

namespace truepeak {
namespace {

// A folder's mtime may be this coarse, and a new trace may take this long to get its first frame.
constexpr uint64_t kSettlingNs = 2'000'000'000;

}  // namespace

absl::Status CheckFollowable(const std::filesystem::path& folder) {
  struct stat status {};
  int error = -sys::Stat(folder.c_str(), &status);
  if (error == ENOENT) return absl::OkStatus();
  if (error == 0 && !S_ISDIR(status.st_mode)) {
    return absl::InvalidArgumentError(folder.string() + ": it is a file; name the run's folder");
  }
  if (error == 0 && access(folder.c_str(), R_OK | X_OK) != 0) error = errno;
  if (error == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(folder.string(), ": ", std::strerror(error)));
}

std::vector<NewTraces::Found> NewTraces::Poll(const std::function<uint64_t()>& now_ns) {
  List(now_ns);
  std::vector<Found> found;
  run_.warnings = listing_warnings_;
  for (auto& [path, unread] : unread_) {
    std::optional<trace::Process> process = PeekProcess(path);
    if (!process && !unread.warning && now_ns() >= unread.since_ns + kSettlingNs) {
      const absl::StatusOr<TraceFile> file = OpenTrace(path);
      if (file.ok()) process = file->process;
      if (!file.ok()) unread.warning = UnusableTrace(path, file.status());
    }
    if (!process && unread.warning) run_.warnings.push_back(*unread.warning);
    if (process) AddName(found.emplace_back(Found{path, *process}).process, run_.names);
  }
  for (const Found& trace : found) unread_.erase(trace.path);
  std::ranges::stable_sort(found, {}, [](const Found& trace) { return trace.process.start_ns(); });
  return found;
}

void NewTraces::List(const std::function<uint64_t()>& now_ns) {
  const uint64_t start_ns = now_ns();
  struct stat status {};
  sys::Stat(folder_.c_str(), &status);
  if (std::exchange(change_ns_, sys::ModifiedNs(status)) != sys::ModifiedNs(status)) {
    noticed_change_ns_ = start_ns;
    has_missed_a_change_ = true;
  }
  // A network file system may cache the mtime, so list the folder now and then even if it is old.
  const bool is_due = has_missed_a_change_ || start_ns < noticed_change_ns_ + kSettlingNs ||
                      start_ns > next_listing_ns_ + 5 * kSettlingNs;
  if (!is_due) complete_at_ns_ = start_ns;
  if (!is_due || start_ns < next_listing_ns_) return;
  has_missed_a_change_ = false;
  complete_at_ns_ = start_ns;

  std::vector<std::filesystem::path> paths;
  RunFiles others;
  const absl::Status listing = ListTraces(folder_, paths, others);
  listing_warnings_ = std::move(others.warnings);
  run_.names.merge(others.names);
  if (!listing.ok() && !CheckFollowable(folder_).ok()) {
    listing_warnings_.push_back({"unreadable_trace", std::nullopt, std::string(listing.message())});
  }
  for (const std::filesystem::path& path : paths) {
    if (!listed_paths_.insert(path).second) continue;
    unread_[path].since_ns = start_ns;
    AddName(ProcessFromName(path), run_.names);
  }
  std::erase_if(unread_, [](const auto& entry) { return !sys::Exists(entry.first.c_str()); });
  // Space the listings so that they take at most 5% of the time, however many files there are.
  next_listing_ns_ = start_ns + 20 * (now_ns() - start_ns);
}

bool NewTraces::NoticeNewRun() {
  std::string id;
  std::ifstream file(folder_ / kRunIdFile);
  // The id is incomplete until its newline has been written.
  if (!std::getline(file, id) || file.eof() || id == run_id_) return false;
  const bool is_first = run_id_.empty();
  if (!is_first) *this = NewTraces(folder_);
  run_id_ = id;
  return !is_first;
}

bool NewTraces::is_waiting() const {
  return has_missed_a_change_ ||
         std::ranges::any_of(unread_, [](const auto& entry) { return !entry.second.warning; });
}

}  // namespace truepeak
