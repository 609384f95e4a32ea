#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Why a path cannot be followed. One that does not exist yet can.
absl::Status CheckFollowable(const std::filesystem::path& folder);

// Notices the traces that appear in a run folder.
class NewTraces {
 public:
  struct Found {
    std::filesystem::path path;
    trace::Process process;
  };

  explicit NewTraces(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Those that it has not given before, in order of their start.
  std::vector<Found> Poll();

  // Whether the folder now holds another run than at the last call. All its traces are then new.
  bool NoticeNewRun();

  // A trace is there whose first frame may yet be written.
  bool is_waiting() const;
  std::vector<Warning> Warnings() const;

 private:
  struct Unread {
    uint64_t since_ns = 0;
    // Set once it has been given up on.
    std::string cause;
  };

  void List();

  std::filesystem::path folder_;
  std::string run_id_;
  absl::Status listing_status_;
  uint64_t listed_change_ns_ = 0;
  uint64_t noticed_change_ns_ = 0;
  uint64_t next_listing_ns_ = 0;
  bool has_missed_a_change_ = false;
  absl::flat_hash_set<std::string> names_;
  // By name.
  std::map<std::string, Unread> unread_;
};

}  // namespace truepeak
