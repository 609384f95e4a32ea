#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "analysis/read/run_files.h"

namespace truepeak {

// An error if the path cannot be followed. A folder that does not exist yet can be.
absl::Status CheckFollowable(const std::filesystem::path& folder);

// Notices the traces that appear in a run folder.
class NewTraces {
 public:
  struct Found {
    std::filesystem::path path;
    trace::Process process;
  };

  explicit NewTraces(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The traces that no earlier call has returned, in order of their start.
  std::vector<Found> Poll(const std::function<uint64_t()>& now_ns);

  // Whether a new run has replaced the folder's run since the last call. If so, Poll starts afresh.
  bool NoticeNewRun();

  // The names of all traces so far, and the warnings about files that cannot be used.
  RunFiles& run() { return run_; }
  const RunFiles& run() const { return run_; }

  // The latest time at which the list of traces is known to have been complete.
  uint64_t complete_at_ns() const { return complete_at_ns_; }

  // Whether the folder may hold a trace that is not listed yet, or whose first frame is unwritten.
  bool is_waiting() const;

 private:
  struct Unread {
    uint64_t since_ns = 0;
    // Set if the file is still unreadable after a grace period.
    std::optional<Warning> warning;
  };

  void List(const std::function<uint64_t()>& now_ns);

  std::filesystem::path folder_;
  std::string run_id_;
  RunFiles run_;
  std::vector<Warning> listing_warnings_;
  // The folder's latest mtime, and the time at which this object first saw that mtime.
  uint64_t change_ns_ = 0;
  uint64_t noticed_change_ns_ = 0;
  uint64_t next_listing_ns_ = 0;
  uint64_t complete_at_ns_ = 0;
  bool has_missed_a_change_ = false;
  absl::flat_hash_set<std::string> listed_paths_;
  // The traces whose first frame cannot be read yet, by path.
  std::map<std::string, Unread> unread_;
};

}  // namespace truepeak
