#include "tools/io/output_files.h"

#include <fcntl.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "analysis/read/run_files.h"
#include "base/sys.h"
#include "proto/frame.h"
#include "tools/io/atomic_file_set.h"

namespace truepeak {
namespace {

namespace fs = std::filesystem;

// `descriptor` may be a negated error number.
absl::Status WriteTo(int descriptor, const OutputFile& output) {
  const int result = descriptor >= 0 ? sys::Write(descriptor, output.contents) : descriptor;
  return result == 0 ? absl::OkStatus() : CannotWrite(output.path, -result);
}

}  // namespace

absl::Status CheckNotOfARun(const fs::path& path) {
  std::array<char, kFrameMagic.size()> start{};
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && sys::ReadFile(path.c_str(), start) == kFrameMagic) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path.string(), ": it is a run's file"));
  }
  if (HasNameOfARunFile(path) || HasNameOfARunFile(FollowLinks(path))) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path.string(),
                     ": .trace, .buffers and .symbols are a run's files. Use another name"));
  }
  return absl::OkStatus();
}

bool IsStandardStream(const fs::path& path) {
  return path == "/dev/stdout" || path == "/dev/stderr";
}

absl::Status WriteFiles(std::span<const OutputFile> files) {
  if (files.size() == 1) {
    const OutputFile& file = files.front();
    // These may lead to a job's log, which must not be replaced.
    if (IsStandardStream(file.path)) {
      return WriteTo(file.path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, file);
    }
    // Nor must a pipe or a device.
    if (std::error_code ignored; fs::is_other(file.path, ignored)) {
      return WriteTo(sys::Descriptor(sys::Open(file.path.c_str(), O_WRONLY)).get(), file);
    }
  }
  AtomicFileSet drafts(AtomicFileSet::kReplace);
  for (const OutputFile& file : files) {
    if (absl::Status status = CheckNotOfARun(file.path); !status.ok()) return status;
    if (absl::Status status = drafts.Add(file.path, file.contents); !status.ok()) return status;
  }
  return drafts.Commit();
}

}  // namespace truepeak
