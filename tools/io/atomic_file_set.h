#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace truepeak {

// `error` is an errno.
absl::Status CannotWrite(const std::filesystem::path& path, int error);

// The file that `path` leads to, so that a symbolic link is written through and not replaced.
std::filesystem::path FollowLinks(const std::filesystem::path& path);

// Writes several files, all or none. Each goes to a private temporary file beside its target, and
// Commit renames them. Before Commit, the destructor or a signal such as SIGINT removes all that
// was made. Only one AtomicFileSet may exist at a time.
class AtomicFileSet {
 public:
  // What to do about a file that is there already, or that another node writes meanwhile.
  enum IfExists { kReplace, kRefuse };

  using Append = std::function<absl::Status(std::string_view part)>;

  explicit AtomicFileSet(IfExists if_exists);
  AtomicFileSet(const AtomicFileSet&) = delete;
  AtomicFileSet& operator=(const AtomicFileSet&) = delete;
  ~AtomicFileSet();

  // Add and AddInParts make any folders that are missing.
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

  // On failure, MakeFolder and Create return a negated errno.
  int MakeFolder(const std::filesystem::path& folder);
  int Create(const std::filesystem::path& target);

  IfExists if_exists_;
  // Names the temporary files. A pid would not do: containers can have the same host name and pids.
  std::random_device random_;
  // The paths that Undo removes. A signal handler reads this, so block signals to change it.
  std::vector<std::filesystem::path> made_;
  std::vector<Move> moves_;
  std::vector<int> caught_signals_;
};

}  // namespace truepeak
