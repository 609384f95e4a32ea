#include "analysis/reduce.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/analyze.h"
#include "base/sys.h"
#include "proto/frame.h"
#include "tools/commands.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, const std::string& cause) {
  return absl::UnavailableError(absl::StrCat("cannot write ", path.string(), ": ", cause));
}

absl::Status NameIsTaken(const fs::path& path) {
  return CannotWrite(path, "there is one of that name; give -o a new folder");
}

// Returns 0 or an error number.
int RenameUnlessTaken(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) == 0) return 0;
  // Object stores and FAT have no links.
  if (errno == EEXIST || sys::Exists(to.c_str())) return EEXIST;
  return std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

// Files that other nodes' commands may be writing beside. They take their names only once all are
// whole, and never another file's.
class NewFiles {
 public:
  explicit NewFiles(fs::path folder) : folder_(std::move(folder)) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;

  ~NewFiles() {
    for (const fs::path& name : names_) sys::Unlink(DraftOf(name).c_str());
  }

  absl::StatusOr<fs::path> Add(const fs::path& name) {
    if (sys::Exists((folder_ / name).c_str()) || !names_.insert(name).second) {
      return NameIsTaken(folder_ / name);
    }
    return DraftOf(name);
  }

  absl::Status Copy(const fs::path& source) {
    const absl::StatusOr<fs::path> draft = Add(source.filename());
    if (!draft.ok()) return draft.status();
    std::error_code error;
    fs::copy_file(source, *draft, fs::copy_options::overwrite_existing, error);
    return error ? CannotWrite(folder_ / source.filename(), error.message()) : absl::OkStatus();
  }

  absl::Status Commit() {
    for (auto name = names_.begin(); name != names_.end(); ++name) {
      const fs::path path = folder_ / *name;
      const int error = RenameUnlessTaken(DraftOf(*name), path);
      if (error == 0) continue;
      // A part of the run would pass for all of it.
      while (name != names_.begin()) sys::Unlink((folder_ / *--name).c_str());
      return error == EEXIST ? NameIsTaken(path) : CannotWrite(path, std::strerror(error));
    }
    return absl::OkStatus();
  }

 private:
  fs::path DraftOf(const fs::path& name) const {
    return folder_ / absl::StrCat(".", name.string(), ".", absl::Hex(draft_id_), ".part");
  }

  fs::path folder_;
  // Containers can have the same host name and pids.
  uint32_t draft_id_ = std::random_device()();
  std::set<fs::path> names_;
};

struct Sizes {
  uint64_t before_bytes = 0;
  uint64_t after_bytes = 0;
};

absl::Status AddSummary(const Report& report, const ProcessReport& process, NewFiles& files,
                        Sizes& sizes) {
  const fs::path& source = process.file->path;
  if (process.end.kind == ProcessEnd::kRunning) {
    return absl::FailedPreconditionError(
        absl::StrCat(source.string(),
                     ": its process is still running; reduce the run once it has "
                     "ended, or record it with --summary"));
  }
  const absl::StatusOr<fs::path> draft = files.Add(source.filename());
  if (!draft.ok()) return draft.status();
  const sys::Descriptor file(sys::Open(draft->c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666));
  if (struct stat status{}; sys::Stat(source.c_str(), &status) == 0) {
    sizes.before_bytes += status.st_size;
  }
  absl::Status status = ReduceTrace(report, process, [&](std::string_view frame) {
    const sys::SignalBlock no_signals;
    sizes.after_bytes += frame.size();
    const int error = file.ok() ? sys::Write(file.get(), frame) : file.get();
    return error < 0 ? CannotWrite(*draft, std::strerror(-error)) : absl::OkStatus();
  });
  // NFS tells of a full quota only now, and the full trace may be deleted next.
  if (status.ok() && fsync(file.get()) != 0 && errno != EINVAL && errno != ENOSYS) {
    return CannotWrite(*draft, std::strerror(errno));
  }
  return status;
}

// Symbols, and whatever could not be read: without that, the summaries would pass for the whole
// run.
absl::Status CopyTheRest(const fs::path& folder, const RunFiles& run, NewFiles& files) {
  std::set<fs::path> reduced;
  for (const TraceFile& file : run.traces) reduced.insert(file.path.stem());
  for (const std::string_view suffix : {kSymbolsSuffix, kTraceSuffix, kBuffersSuffix}) {
    for (const fs::path& path : ListFiles(folder, suffix).value_or(std::vector<fs::path>())) {
      if (suffix != kSymbolsSuffix && reduced.contains(path.stem())) continue;
      if (absl::Status status = files.Copy(path); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status Reduce(const ReduceOptions& options) {
  if (std::error_code ignored; fs::is_regular_file(options.run, ignored)) {
    return absl::InvalidArgumentError(options.run.string() +
                                      " is one file; give reduce the folder of the run");
  }
  const absl::StatusOr<RunFiles> run = OpenRuns({&options.run, 1});
  if (!run.ok()) return run.status();
  std::error_code error;
  fs::create_directories(options.output, error);
  if (error) return CannotWrite(options.output, error.message());

  const Report report = Analyze(*run);
  NewFiles files(options.output);
  Sizes sizes;
  for (const ProcessReport& process : report.processes) {
    if (absl::Status status = AddSummary(report, process, files, sizes); !status.ok())
      return status;
  }
  if (absl::Status status = CopyTheRest(options.run, *run, files); !status.ok()) return status;
  if (absl::Status status = files.Commit(); !status.ok()) return status;
  std::cerr << "truepeak: reduced " << Count(report.processes.size(), "trace") << " from "
            << FormatSize(static_cast<int64_t>(sizes.before_bytes), kAutoUnit) << " to "
            << FormatSize(static_cast<int64_t>(sizes.after_bytes), kAutoUnit) << ", in "
            << options.output.string() << "\n";
  return absl::OkStatus();
}

}  // namespace

int ReduceCommand(const ReduceOptions& options) {
  const absl::Status status = Reduce(options);
  return status.ok() ? 0 : Refuse(status);
}

}  // namespace truepeak
