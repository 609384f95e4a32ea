#pragma once

#include <string>
#include <variant>
#include <vector>

// A report's layout, which WriteText and WriteMarkdown render. Each of them escapes the strings.
namespace truepeak {

struct Heading {
  std::string text;
};

struct Lines {
  std::vector<std::string> lines;
  // How many lines, directly after the first, warn that the figures cannot be trusted.
  size_t alarm_count = 0;
};

struct Table {
  // One letter for each column: 'l' or 'r'.
  std::string alignment;
  // The first row is the header.
  std::vector<std::vector<std::string>> rows;
  // If set, Markdown shows only this text until the reader clicks it.
  std::string folded_as{};
};

using Document = std::vector<std::variant<Heading, Lines, Table>>;

}  // namespace truepeak
