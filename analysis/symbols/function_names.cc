#include "analysis/symbols/function_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace truepeak {
namespace {

size_t IdentifierLength(std::string_view text) {
  const auto is_inside = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return std::ranges::find_if_not(text, is_inside) - text.begin();
}

// How many characters after the word "operator" belong to the operator's name.
size_t OperatorLength(std::string_view rest) {
  // The signs that would be mistaken for brackets, longest first.
  for (const std::string_view sign : {"()", "<=>", "<<=", ">>=", "<<", ">>", "->", "<", ">"}) {
    if (rest.starts_with(sign)) return sign.size();
  }
  // "operator new[]", and conversions such as "operator unsigned long".
  return rest.starts_with(' ') ? std::min(rest.find_first_of("(<"), rest.size()) : 0;
}

// The length of a qualifier such as " const" at the start of `rest`, or 0.
size_t QualifierLength(std::string_view rest) {
  for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
    if (rest.starts_with(qualifier) && IdentifierLength(rest.substr(qualifier.size())) == 0) {
      return qualifier.size();
    }
  }
  return 0;
}

// Keeps what is outside all brackets and after the return type:
// "char const* Table<int>::Find<long>(long) const" becomes "Table::Find".
std::string Strip(std::string_view rest) {
  std::string name;
  int parentheses = 0;
  int angles = 0;
  while (!rest.empty()) {
    const bool is_outside = parentheses == 0 && angles == 0;
    size_t length = std::max<size_t>(IdentifierLength(rest), 1);
    if (rest.substr(0, length) == "operator") {
      length += OperatorLength(rest.substr(length));
      if (is_outside) name += rest.substr(0, length);
    } else if (rest.starts_with("[abi:")) {
      length = std::min(rest.find(']'), rest.size() - 1) + 1;
    } else if (rest[0] == '(') {
      ++parentheses;
    } else if (rest[0] == ')') {
      parentheses = std::max(parentheses - 1, 0);
      // After a ')', < and > may be operators and not brackets, as in "enable_if<(N)<(3), void>".
      for (const std::string_view sign : {")<<", ")<", ")>>", ")>="}) {
        if (rest.starts_with(sign)) length = std::max(length, sign.size());
      }
    } else if (parentheses == 0 && rest[0] == '<') {
      ++angles;
    } else if (parentheses == 0 && rest[0] == '>') {
      angles = std::max(angles - 1, 0);
    } else if (const size_t qualifier = QualifierLength(rest); qualifier != 0) {
      length = qualifier;
    } else if (is_outside && rest[0] != ' ') {
      name += rest.substr(0, length);
    } else if (is_outside && !rest.starts_with(" <")) {
      // A space outside all brackets ends the return type.
      name.clear();
    }
    rest.remove_prefix(length);
  }
  return name;
}

}  // namespace

std::string ShortFunctionName(const std::string& symbol) {
  std::string name = symbol.substr(0, symbol.find('@'));
  // A compiler's copies of a function have names such as f.cold and f.isra.0.
  for (const char* suffix :
       {".cold", ".constprop", ".isra", ".llvm.", ".lto_priv", ".part", ".localalias"}) {
    name = name.substr(0, name.find(suffix));
  }
  char* full = name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                                      : nullptr;
  if (full == nullptr) return name;
  std::string stripped = Strip(absl::StrReplaceAll(full, {{"(anonymous namespace)::", ""}}));
  std::free(full);
  return stripped.empty() ? name : stripped;
}

}  // namespace truepeak
