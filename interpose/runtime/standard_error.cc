#include "interpose/runtime/standard_error.h"

#include <optional>
#include <utility>

#include "base/sys.h"

namespace truepeak::standard_error {
namespace {

using FileId = std::pair<dev_t, ino_t>;

constinit std::optional<FileId> original;

std::optional<FileId> Current() {
  struct stat status {};
  if (sys::Stat(STDERR_FILENO, &status) < 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

}  // namespace

void Remember() { original = Current(); }

void Say(std::string_view line) {
  const sys::SignalBlock no_signals;
  if (original && Current() == original) sys::Write(STDERR_FILENO, line);
}

}  // namespace truepeak::standard_error
