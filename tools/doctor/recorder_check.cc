#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/inquiry.h"
#include "tools/launcher/preload.h"

namespace truepeak::doctor {
namespace {

namespace fs = std::filesystem;

constexpr char kRecorderTopic[] = "recorder";

// Runs `truepeak --version` with the recorder preloaded, and reads the output: the loader only
// prints a complaint about a preload that it cannot use, and runs the program all the same.
absl::Status TryPreloading(const fs::path& library, std::chrono::seconds limit) {
  const absl::StatusOr<Reply> reply = Inquire(
      [&]() -> Fields {
        unsetenv("LD_PRELOAD");
        Become({fs::read_symlink("/proc/self/exe"), "--version"}, PreloadVariables(library));
      },
      limit);
  if (!reply.ok()) return absl::InternalError(absl::StrCat("a trial ", reply.status().message()));
  const std::string& output = reply->other_output;
  if (output.find(library.filename()) == std::string::npos) return absl::OkStatus();
  return absl::InternalError(output.substr(0, output.find('\n')));
}

}  // namespace

void CheckRecorder(std::chrono::seconds limit, Findings& findings) {
  constexpr char kRemedy[] = "build again, and keep the bin and lib folders side by side";
  const absl::StatusOr<fs::path> library = FindRecorder();
  if (!library.ok()) {
    // The last sentence of FindRecorder's message is the remedy.
    const std::string message(library.status().message());
    const size_t stop = message.rfind(". ");
    findings.push_back(Problem(kRecorderTopic, message.substr(0, stop), message.substr(stop + 2)));
    return;
  }
  if (const absl::Status status = TryPreloading(*library, limit); !status.ok()) {
    findings.push_back(Problem(
        kRecorderTopic, absl::StrCat(library->string(), " does not load: ", status.message()),
        "build it again, on this system or on one with an older glibc"));
    return;
  }
  for (const char* hook : {"boot/sitecustomize.py", "truepeak/_auto/__init__.py"}) {
    const fs::path path = library->parent_path() / "truepeak/python" / hook;
    if (std::error_code error; fs::exists(path, error)) continue;
    findings.push_back(Problem(kRecorderTopic,
                               path.string() + " is missing, so Python's steps will not be found",
                               kRemedy));
    return;
  }
  findings.push_back(Ok(kRecorderTopic, library->string() + " loads, and has its Python hooks"));
}

}  // namespace truepeak::doctor
