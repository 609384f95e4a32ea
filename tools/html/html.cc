#include "tools/html/html.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "analysis/model/statistics.h"
#include "tools/html/encoding.h"
#include "tools/html/page_data.h"
#include "tools/html/page_template.h"
#include "tools/writers/answer.h"

namespace truepeak {
namespace {

std::string Escape(const std::string& text) {
  constexpr size_t kMaxBytes = 1000;
  return absl::StrReplaceAll(html::PageText(text, kMaxBytes), {{"&", "&amp;"}, {"<", "&lt;"}});
}

std::string Item(const std::string& text, bool alarming) {
  return absl::StrCat(alarming ? "<li class=\"alarm\">" : "<li>", Escape(text), "</li>\n");
}

std::string Remarks(const Lines& answer) {
  std::string items;
  for (size_t i = 1; i < answer.lines.size(); ++i) {
    const std::string line(absl::StripLeadingAsciiWhitespace(answer.lines[i]));
    items += Item(line, /*alarming=*/i <= answer.alarm_count);
  }
  return items;
}

std::string Warnings(std::vector<Warning> warnings) {
  constexpr size_t kMaxLines = 50;
  std::ranges::stable_partition(warnings, &Warning::events_lost);
  // WarningLines folds equal messages into one line, so count the distinct messages of losses.
  std::set<std::string> losses;
  for (const Warning& warning : warnings) {
    if (warning.events_lost && losses.size() < kMaxLines) losses.insert(warning.message);
  }
  std::string items;
  for (size_t i = 0; const std::string& line : WarningLines(warnings, kMaxLines)) {
    items += Item(line, /*alarming=*/i++ < losses.size());
  }
  return items;
}

std::string Narrowing(const Selection& selection) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const auto& values) {
    if (!values.empty()) parts.push_back(absl::StrCat(name, absl::StrJoin(values, ", ")));
  };
  add("phase ", selection.phases);
  if (!selection.ranks.empty()) parts.push_back(selection.ranks.Phrase());
  add("series ", selection.series);
  return parts.empty() ? "" : Escape("only " + absl::StrJoin(parts, "; "));
}

}  // namespace

// The answer and the warnings are plain HTML, since some CI servers block a page's scripts.
void WriteHtml(const Report& report, Symbols& symbols, const HtmlOptions& options,
               std::ostream& out) {
  const Lines answer = Answer(report, LocateHeadline(report), symbols, options.unit);
  const std::string headline(absl::StripPrefix(answer.lines.front(), "truepeak: "));
  out << absl::StrReplaceAll(
      html::kPageTemplate,
      {{"<!--headline-->", Escape(headline)},
       {"<!--remarks-->", Remarks(answer)},
       {"<!--warnings-->", Warnings(report.warnings)},
       {"<!--narrowing-->", Narrowing(options.selection)},
       {"<!--data-->", html::Serialize(html::PageData(report, symbols, options))}});
}

}  // namespace truepeak
