#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace truepeak {

// `error` is an error number.
absl::Status CannotWrite(const std::filesystem::path& path, int error);

// A link to a file is written through, not replaced.
std::filesystem::path FollowLinks(const std::filesystem::path& path);

// Files that wait beside their places, private to the user, and take them only once all are whole.
// Until then, destroying it undoes all that it did, and so does a signal that asks the command to
// stop. Only one may exist at a time.
class AtomicFileSet {
 public:
  // What to do about a file that is there already, or that another node writes meanwhile.
  enum IfExists { kReplace, kRefuse };

  using Append = std::function<absl::Status(std::string_view part)>;

  explicit AtomicFileSet(IfExists if_exists);
  AtomicFileSet(const AtomicFileSet&) = delete;
  AtomicFileSet& operator=(const AtomicFileSet&) = delete;
  ~AtomicFileSet();

  // These make the folders that are missing.
  absl::Status Add(const std::filesystem::path& path, std::string_view contents);
  absl::Status AddInParts(const std::filesystem::path& path,
                          const std::function<absl::Status(const Append&)>& write);

  absl::Status Commit();

 private:
  struct Move {
    std::filesystem::path temporary;
    std::filesystem::path target;
    mode_t mode;
  };

  static void UndoAndDie(int signal);
  void Undo() const;

  // These two return a negative error number on failure.
  int MakeFolder(const std::filesystem::path& folder);
  int Create(const std::filesystem::path& target);

  IfExists if_exists_;
  // Containers can have the same host name and pids.
  std::random_device random_;
  // Changed only while signals are blocked.
  std::vector<std::filesystem::path> made_;
  std::vector<Move> moves_;
  std::vector<int> caught_signals_;
};

}  // namespace truepeak
