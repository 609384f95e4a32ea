#pragma once

#include <string>
#include <variant>
#include <vector>

// What the text and Markdown formats have in common. Strings are plain: each format escapes them.
namespace truepeak {

struct Heading {
  std::string text;
};

struct Lines {
  std::vector<std::string> lines;
};

struct Table {
  // One letter for each column: 'l' or 'r'.
  std::string alignment;
  // The first is the header.
  std::vector<std::vector<std::string>> rows;
};

using Document = std::vector<std::variant<Heading, Lines, Table>>;

}  // namespace truepeak
