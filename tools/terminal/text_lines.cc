#include "tools/terminal/text_lines.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/utf8.h"
#include "tools/writers/formats.h"

namespace truepeak {
namespace {

// The first `count` characters of printable text.
std::string_view FirstCharacters(std::string_view text, size_t count) {
  size_t length = 0;
  for (; count > 0 && length < text.size(); --count) {
    length += std::max<size_t>(Utf8CharacterLength(text.substr(length)), 1);
  }
  return text.substr(0, length);
}

bool FitsIn(std::string_view text, size_t columns) {
  return FirstCharacters(text, columns).size() == text.size();
}

StyledLines LinesOf(const Table& table, const std::vector<bool>& dropped) {
  Table kept{"", decltype(table.rows)(table.rows.size())};
  for (size_t column = 0; column < dropped.size(); ++column) {
    if (dropped[column]) continue;
    kept.alignment += table.alignment[column];
    for (size_t row = 0; row < table.rows.size(); ++row) {
      kept.rows[row].push_back(table.rows[row][column]);
    }
  }
  std::stringstream text;
  WriteText({kept}, text);
  StyledLines lines;
  for (std::string line; std::getline(text, line);) lines.push_back({line});
  lines.front().style = StyledLine::kFaint;
  return lines;
}

}  // namespace

StyledLines LayOutTable(Table table, const std::vector<size_t>& expendable, size_t columns) {
  for (std::vector<std::string>& row : table.rows) row.resize(table.alignment.size());
  std::vector<bool> dropped(table.alignment.size());
  for (size_t column = 0; column < table.alignment.size(); ++column) {
    dropped[column] = std::all_of(table.rows.begin() + 1, table.rows.end(),
                                  [&](const auto& row) { return row[column].empty(); });
  }
  StyledLines lines = LinesOf(table, dropped);
  for (const size_t column : expendable) {
    const auto fits = [&](const StyledLine& line) { return FitsIn(line.text, columns); };
    if (std::ranges::all_of(lines, fits)) break;
    dropped[column] = true;
    lines = LinesOf(table, dropped);
  }
  return lines;
}

StyledLines Wrap(const StyledLine& line, size_t columns) {
  StyledLines lines;
  const std::vector<std::string> words = absl::StrSplit(line.text, ' ');
  for (const std::string& word : words) {
    if (!lines.empty() && FitsIn(absl::StrCat(lines.back().text, " ", word), columns)) {
      absl::StrAppend(&lines.back().text, " ", word);
    } else {
      lines.push_back({lines.empty() ? word : "  " + word, line.style});
    }
  }
  return lines;
}

void Abridge(StyledLines& lines, size_t rows) {
  if (lines.size() <= rows) return;
  const size_t hidden = lines.size() - rows + 1;
  lines.resize(rows);
  if (rows > 1) lines.back() = {absl::StrCat("... ", hidden, " more lines"), StyledLine::kFaint};
}

std::vector<std::string> Paint(const StyledLines& lines, const Canvas& canvas) {
  constexpr const char* kEscapes[] = {"", "\x1b[1m", "\x1b[2m", "\x1b[33m"};
  std::vector<std::string> painted;
  for (const StyledLine& line : lines) {
    if (painted.size() == canvas.rows) break;
    std::string text = Printable(line.text);
    if (!FitsIn(text, canvas.columns)) {
      // The ">" marks the cut, so that a number that lost digits does not pass for a smaller one.
      text = std::string(FirstCharacters(text, canvas.columns - 1)) + ">";
    }
    const bool is_styled = canvas.has_color && line.style != StyledLine::kPlain;
    painted.push_back(is_styled ? absl::StrCat(kEscapes[line.style], text, "\x1b[m") : text);
  }
  return painted;
}

}  // namespace truepeak
