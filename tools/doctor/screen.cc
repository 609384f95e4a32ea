#include "tools/doctor/screen.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tools/writers/words.h"

namespace truepeak::doctor {
namespace {

constexpr size_t kScreenWidth = 100;
constexpr size_t kMarginWidth = 22;

const char* NameOf(Severity severity) {
  if (severity == Severity::kOk) return "ok";
  return severity == Severity::kNote ? "note" : "PROBLEM";
}

// Writes `text` after the margin `line`. A word is never broken, so that a path can be copied.
void WriteWrapped(std::string line, const std::string& text, std::ostream& out) {
  line.resize(kMarginWidth - 1, ' ');
  const std::vector<std::string> words = absl::StrSplit(Printable(text), ' ');
  for (const std::string& word : words) {
    if (line.size() >= kMarginWidth && line.size() + 1 + word.size() > kScreenWidth) {
      out << line << "\n";
      line.assign(kMarginWidth - 1, ' ');
    }
    line.append(" ").append(word);
  }
  out << line << "\n";
}

}  // namespace

void WriteScreen(const Findings& findings, std::ostream& out) {
  const size_t problems = std::ranges::count(findings, Severity::kProblem, &Finding::severity);
  out << "truepeak: " << (problems == 0 ? "no problem" : Count(problems, "problem"))
      << " found\n\n";
  for (const Finding& finding : findings) {
    WriteWrapped(absl::StrFormat("%-9s%s", NameOf(finding.severity), finding.topic), finding.text,
                 out);
    if (!finding.remedy.empty()) WriteWrapped("", "remedy: " + finding.remedy, out);
  }
}

}  // namespace truepeak::doctor
