#include "analysis/follow/new_traces.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "analysis/read/run_files.h"
#include "base/clock.h"
#include "base/sys.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

// A folder's time of change may be as coarse as this, and a first frame may take as long.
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

std::vector<NewTraces::Found> NewTraces::Poll() {
  List();
  std::vector<Found> found;
  for (auto it = unread_.begin(); it != unread_.end();) {
    const std::filesystem::path path = folder_ / it->first;
    if (std::optional<trace::Process> process = PeekProcess(path)) {
      found.push_back({path, *std::move(process)});
      it = unread_.erase(it);
      continue;
    }
    Unread& unread = (it++)->second;
    if (!unread.cause.empty() || ClockNs() < unread.since_ns + kSettlingNs) continue;
    const absl::Status status = OpenTrace(path).status();
    unread.cause = status.ok() ? path.string() + ": corrupt: the process is not described"
                               : std::string(status.message());
  }
  std::ranges::stable_sort(found, {}, [](const Found& trace) { return trace.process.start_ns(); });
  return found;
}

void NewTraces::List() {
  const uint64_t start_ns = ClockNs();
  struct stat status {};
  const bool exists = sys::Stat(folder_.c_str(), &status) != -ENOENT;
  if (const uint64_t change_ns = sys::ModifiedNs(status); change_ns != listed_change_ns_) {
    listed_change_ns_ = change_ns;
    noticed_change_ns_ = start_ns;
    has_missed_a_change_ = true;
  }
  // A network file system may answer from its cache, so it is listed now and then regardless.
  const bool is_due = has_missed_a_change_ || start_ns < noticed_change_ns_ + kSettlingNs ||
                      start_ns > next_listing_ns_ + 5 * kSettlingNs;
  if (!is_due || start_ns < next_listing_ns_) return;
  has_missed_a_change_ = false;

  const auto paths = ListFiles(folder_, kTraceSuffix);
  listing_status_ = exists ? paths.status() : absl::OkStatus();
  if (!listing_status_.ok()) return;
  absl::flat_hash_set<std::string> names;
  for (const auto& path : paths.value_or(std::vector<std::filesystem::path>())) {
    const std::string name = path.filename();
    if (!names_.contains(name)) unread_[name].since_ns = start_ns;
    names.insert(name);
  }
  names_ = std::move(names);
  std::erase_if(unread_, [&](const auto& entry) { return !names_.contains(entry.first); });
  // However many files there are, listing them takes a twentieth of the time at most.
  next_listing_ns_ = start_ns + 20 * (ClockNs() - start_ns);
}

bool NewTraces::NoticeNewRun() {
  std::string id;
  std::ifstream file(folder_ / kRunIdFile);
  // Without its newline it is still being written.
  if (!std::getline(file, id) || file.eof() || id == run_id_) return false;
  const bool is_first = run_id_.empty();
  if (!is_first) *this = NewTraces(folder_);
  run_id_ = id;
  return !is_first;
}

bool NewTraces::is_waiting() const {
  return has_missed_a_change_ ||
         std::ranges::any_of(unread_, [](const auto& entry) { return entry.second.cause.empty(); });
}

std::vector<Warning> NewTraces::Warnings() const {
  std::vector<Warning> warnings;
  const auto lose = [&](std::string_view message) {
    warnings.push_back(Warning("unreadable_trace", std::nullopt, std::string(message)));
  };
  if (!listing_status_.ok()) lose(std::string(listing_status_.message()));
  for (const auto& [name, unread] : unread_) {
    if (!unread.cause.empty()) lose(unread.cause);
  }
  return warnings;
}

}  // namespace truepeak
