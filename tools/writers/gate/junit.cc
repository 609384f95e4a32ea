#include "tools/writers/gate/junit.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/writers/words.h"

namespace truepeak::gate {
namespace {

struct TestCase {
  std::string name;
  // "failure", "error" or "skipped"; empty for a pass.
  std::string element;
  std::string message;
};

std::string XmlText(const std::string& text) {
  const std::string one_line = absl::StrReplaceAll(text, {{"\n", "; "}});
  // U+FFFE and U+FFFF are valid in UTF-8, but not in XML.
  return absl::StrReplaceAll(Printable(one_line), {{"&", "&amp;"},
                                                   {"<", "&lt;"},
                                                   {">", "&gt;"},
                                                   {"\"", "&quot;"},
                                                   {"\xef\xbf\xbe", "?"},
                                                   {"\xef\xbf\xbf", "?"}});
}

TestCase CaseOf(const Verdict& verdict) {
  const Subject& subject = verdict.subject;
  std::string name = subject.part() + " " + subject.series;
  if (HasPhase(subject.kind)) name += " " + subject.kind_name();
  if (const Limit* limit = verdict.limit) {
    name = (limit->of_growth ? "--max-growth " : "--max ") + limit->text;
  }
  switch (verdict.outcome) {
    case Outcome::kFail:
      return {name, "failure", "FAIL " + FailureText(verdict)};
    case Outcome::kUnknown:
      return {name, "error", verdict.reason};
    case Outcome::kNew:
      return {name, "skipped", "the baseline has no such figure"};
    case Outcome::kGone:
      return {name, "skipped", "this run has no such figure"};
    case Outcome::kPass:
      break;
  }
  return {name, "", ""};
}

}  // namespace

std::string JUnitXml(const Findings& findings) {
  std::vector<TestCase> cases = {{"the run can be judged",
                                  findings.obstacles.empty() ? "" : "error",
                                  absl::StrJoin(findings.obstacles, "; ")}};
  std::ranges::transform(findings.verdicts, std::back_inserter(cases), CaseOf);
  const auto count = [&](const char* element) {
    return std::ranges::count(cases, element, &TestCase::element);
  };
  std::string xml = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"truepeak\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\">\n",
      cases.size(), count("failure"), count("error"), count("skipped"));
  for (const TestCase& one : cases) {
    absl::StrAppendFormat(&xml, R"(    <testcase classname="truepeak" name="%s")",
                          XmlText(one.name));
    // The message is written twice: some CI systems show the attribute, and others the text.
    xml += one.element.empty()
               ? "/>\n"
               : absl::StrFormat(">\n      <%1$s message=\"%2$s\">%2$s</%1$s>\n    </testcase>\n",
                                 one.element, XmlText(one.message));
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace truepeak::gate
