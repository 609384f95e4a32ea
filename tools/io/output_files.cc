#include "tools/io/output_files.h"

#include <fcntl.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "analysis/model/status_macros.h"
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
  AtomicFileSet outputs(AtomicFileSet::kReplace);
  for (const OutputFile& file : files) {
    RETURN_IF_ERROR(CheckNotOfARun(file.path));
    RETURN_IF_ERROR(outputs.Add(file.path, file.contents));
  }
  return outputs.Commit();
}

absl::Status WriteFile(const OutputFile& file) {
  // A standard stream may lead to a job's log, which must not be replaced.
  if (IsStandardStream(file.path)) {
    return WriteTo(file.path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, file);
  }
  if (std::error_code ignored; fs::is_other(file.path, ignored)) {
    return WriteTo(sys::Descriptor(sys::Open(file.path.c_str(), O_WRONLY)).get(), file);
  }
  return WriteFiles({&file, 1});
}

}  // namespace truepeak
