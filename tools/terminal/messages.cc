#include "tools/terminal/messages.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace truepeak {

int Refuse(const absl::Status& error) {
  const std::vector<std::string> lines = absl::StrSplit(error.message(), '\n');
  for (const std::string& line : lines) std::cerr << "truepeak: " << Printable(line) << "\n";
  return kExitBadInput;
}

void PrintWarnings(const std::vector<Warning>& warnings) {
  constexpr size_t kMostLines = 20;
  for (const std::string& line : WarningLines(warnings, kMostLines)) {
    std::cerr << "truepeak: " << Printable(line) << "\n";
  }
}

int FinishOutput(std::ostream& out, const std::string& name) {
  if (out.flush()) return 0;
  return Refuse(
      absl::UnavailableError(absl::StrCat("cannot write ", name, ": ", std::strerror(errno))));
}

}  // namespace truepeak
