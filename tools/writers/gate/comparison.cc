#include "tools/writers/gate/comparison.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tools/writers/gate/phrases.h"
#include "tools/writers/json_values.h"
#include "tools/writers/words.h"

namespace truepeak::gate {
namespace {

Table ChangeTable(const std::vector<Change>& changes) {
  Table table{"lllrrr", {{"phase", "series", "figure", "before", "after", "change"}}};
  for (const auto& [subject, before, after, has_lines, lines] : changes) {
    table.rows.push_back({subject.part(), SeriesCell(subject, before, after), KindCell(subject),
                          SizeCell(before), SizeCell(after),
                          before == nullptr  ? "new"
                          : after == nullptr ? "gone"
                                             : Difference(before->bytes, after->bytes)});
  }
  return table;
}

// The lines that changed by more than an interpreter's usual drift, largest gain or loss first.
std::vector<LineChange> NoticeableLines(const Change& change) {
  const auto magnitude = [](const LineChange& line) { return std::abs(line.gain_bytes()); };
  std::vector<LineChange> lines = change.lines;
  std::erase_if(lines, [&](const LineChange& line) {
    const int64_t whole_bytes = std::max(change.before->bytes, change.after->bytes);
    return magnitude(line) < std::max<int64_t>(whole_bytes / 1000, 4 << 10);
  });
  std::ranges::stable_sort(lines, std::greater(), magnitude);
  return lines;
}

// Whether `change` is the run's peak and equals a phase's figure, whose table has the same lines.
bool ShownByPhase(const Change& change, const std::vector<Change>& all) {
  return change.subject.kind == Kind::kRun && std::ranges::any_of(all, [&](const Change& other) {
           return other.has_lines && other.subject.kind != Kind::kRun &&
                  other.subject.series == change.subject.series &&
                  other.before->bytes == change.before->bytes &&
                  other.after->bytes == change.after->bytes;
         });
}

void AddLineTable(const Change& change, std::vector<LineChange> lines, size_t most_lines,
                  Document& document) {
  const Subject& subject = change.subject;
  document.emplace_back(Heading{absl::StrCat(
      subject.part(), " ", SeriesCell(subject, change.before, change.after), " ", KindCell(subject),
      " ", Movement(change.before->bytes, change.after->bytes), OriginOf(*change.after, subject))});
  Table table{"rrrl", {{"change", "before", "after", "held by"}}};
  const size_t hidden = lines.size() - std::min(lines.size(), most_lines);
  lines.resize(lines.size() - hidden);
  for (const auto& [line, bytes_before, highest_bytes_before] : lines) {
    table.rows.push_back({SignedSize(line.bytes - bytes_before), ShortSize(bytes_before),
                          ShortSize(line.bytes),
                          line.file.empty() ? line.Place() : line.Place() + "  " + line.function});
  }
  if (hidden > 0) table.rows.push_back({"", "", "", Count(hidden, "more line")});
  document.emplace_back(std::move(table));
}

Json FigureJson(const Figure* figure) {
  if (figure == nullptr) return nullptr;
  return {{"bytes", figure->bytes},
          {"accuracy", AccuracyName(figure->accuracy)},
          {"rank", OrNull(figure->origin.rank)},
          {"step", OrNull(figure->origin.step)},
          {"spread", SpreadJson(figure->spread)}};
}

Json LinesJson(const Change& change) {
  if (!change.has_lines) return nullptr;
  Json lines = Json::array();
  for (const auto& [line, bytes_before, highest_bytes_before] : change.lines) {
    lines.push_back({{"file", line.file.empty() ? Json() : Json(line.file)},
                     {"line", line.number == 0 ? Json() : Json(line.number)},
                     {"name", line.function},
                     {"before", bytes_before},
                     {"after", line.bytes}});
  }
  return lines;
}

}  // namespace

Document ComparisonDocument(const Comparison& comparison, size_t most_lines) {
  Document document;
  if (!comparison.notes.empty()) document.emplace_back(Lines{comparison.notes});
  document.emplace_back(ChangeTable(comparison.changes));
  for (const Change& change : comparison.changes) {
    std::vector<LineChange> lines = NoticeableLines(change);
    if (lines.empty() || ShownByPhase(change, comparison.changes)) continue;
    AddLineTable(change, std::move(lines), most_lines, document);
  }
  return document;
}

std::string ComparisonJson(const Comparison& comparison) {
  Json figures = Json::array();
  for (const Change& change : comparison.changes) {
    const Subject& subject = change.subject;
    figures.push_back({{"phase", HasPhase(subject.kind) ? Json(subject.phase) : Json()},
                       {"series", subject.series},
                       {"kind", subject.kind_name()},
                       {"before", FigureJson(change.before)},
                       {"after", FigureJson(change.after)},
                       {"holders", LinesJson(change)}});
  }
  return Dump({{"schema", kSchemaVersion},
               {"complete", comparison.complete},
               {"notes", comparison.notes},
               {"figures", figures}});
}

}  // namespace truepeak::gate
