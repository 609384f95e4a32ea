#include "analysis/replay/reduce.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/job/session.h"
#include "analysis/symbols/symbols.h"
#include "base/sys.h"
#include "tools/commands/commands.h"
#include "tools/io/atomic_file_set.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

struct ReduceOptions {
  fs::path run;
  fs::path output;
};

struct Sizes {
  uint64_t before_bytes = 0;
  uint64_t after_bytes = 0;
};

absl::Status AddSummaryTrace(const Report& report, const ProcessReport& process,
                             const fs::path& output, AtomicFileSet& outputs, Sizes& sizes) {
  const fs::path& source = process.file->path;
  if (process.end.kind == ProcessEnd::kRunning) {
    return absl::FailedPreconditionError(
        absl::StrCat(source.string(),
                     ": its process is still running; reduce the run once it has "
                     "ended, or record it with --summary"));
  }
  if (struct stat status{}; sys::Stat(source.c_str(), &status) == 0) {
    sizes.before_bytes += status.st_size;
  }
  return outputs.AddInParts(output / source.filename(), [&](const AtomicFileSet::Append& append) {
    return ReduceTrace(report, process, [&](std::string_view frame) {
      sizes.after_bytes += frame.size();
      return append(frame);
    });
  });
}

absl::Status CopyFile(const fs::path& source, const AtomicFileSet::Append& append) {
  const auto cannot_read = [&](const char* cause) {
    return absl::UnavailableError(absl::StrCat("cannot read ", source.string(), ": ", cause));
  };
  if (std::error_code ignored; !fs::is_regular_file(source, ignored)) {
    return cannot_read("it is not a regular file");
  }
  if (source.extension() == kSymbolsSuffix) {
    // A damaged symbols file is copied as it is, so that the reduced run gives the same warning.
    if (const auto masked = MaskedSymbolsFile(source); masked.ok()) return append(*masked);
  }
  const sys::Descriptor file(sys::Open(source.c_str(), O_RDONLY));
  if (!file.ok()) return cannot_read(std::strerror(-file.get()));
  std::string part(size_t{1} << 16, '\0');
  while (true) {
    const ssize_t count = read(file.get(), part.data(), part.size());
    if (count <= 0) return count == 0 ? absl::OkStatus() : cannot_read(std::strerror(errno));
    RETURN_IF_ERROR(append(std::string_view(part.data(), count)));
  }
}

// Copies the symbols files, and the traces that could not be read. Without those traces, the
// reduced run would look complete.
absl::Status CopyTheRest(const RunFiles& run, const fs::path& output, AtomicFileSet& outputs) {
  std::vector<fs::path> paths = run.unusable_files;
  paths.insert(paths.end(), run.unstarted_files.begin(), run.unstarted_files.end());
  std::set<fs::path> folders;
  for (const TraceFile& file : run.traces) folders.insert(file.path.parent_path());
  for (const fs::path& folder : folders) {
    ASSIGN_OR_RETURN(const std::vector<fs::path> symbols, ListFiles(folder, kSymbolsSuffix));
    paths.insert(paths.end(), symbols.begin(), symbols.end());
  }
  for (const fs::path& path : paths) {
    RETURN_IF_ERROR(outputs.AddInParts(
        output / path.filename(),
        [&](const AtomicFileSet::Append& append) { return CopyFile(path, append); }));
  }
  return absl::OkStatus();
}

absl::Status Reduce(const ReduceOptions& options) {
  if (std::error_code ignored; fs::is_regular_file(options.run, ignored)) {
    return absl::InvalidArgumentError(options.run.string() +
                                      " is one file; give reduce the folder of the run");
  }
  ASSIGN_OR_RETURN(const auto session,
                   Session::Open({&options.run, 1}, {}, {.wants_growth = false}));
  std::error_code error;
  fs::create_directories(options.output, error);
  if (error) return CannotWrite(options.output, error.value());

  const Report& report = session->report();
  AtomicFileSet outputs(AtomicFileSet::kRefuse);
  Sizes sizes;
  for (const ProcessReport& process : report.processes) {
    RETURN_IF_ERROR(AddSummaryTrace(report, process, options.output, outputs, sizes));
  }
  RETURN_IF_ERROR(CopyTheRest(session->files(), options.output, outputs));
  RETURN_IF_ERROR(outputs.Commit());
  std::cerr << "truepeak: reduced " << Count(report.processes.size(), "trace") << " from "
            << FormatSize(static_cast<int64_t>(sizes.before_bytes), kAutoUnit) << " to "
            << FormatSize(static_cast<int64_t>(sizes.after_bytes), kAutoUnit) << ", in "
            << options.output.string() << "\n";
  return absl::OkStatus();
}

}  // namespace

Subcommand AddReduce(CLI::App& app) {
  const auto options = std::make_shared<ReduceOptions>();
  CLI::App& command =
      *app.add_subcommand("reduce", "Make summaries of a run's traces, to keep or to merge");
  command.add_option("RUN", options->run, "A run folder")->required()->type_name("");
  AddValue(command, "-o,--output", options->output, "FOLDER",
           "Where they go; the nodes of a job may share it")
      ->required();
  command.footer(R"(
The summaries have the same start, peak and end in every step. RUN is left as it is.

Examples:
  truepeak reduce truepeak-run -o kept/run-17
  srun --ntasks-per-node=1 truepeak reduce /tmp/run -o /shared/run)");
  return {&command, [options] { return ExitCodeOf(Reduce(*options)); }};
}

}  // namespace truepeak
