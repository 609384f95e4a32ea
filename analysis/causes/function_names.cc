#include "analysis/causes/function_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace truepeak {
namespace {

// How much of what follows the word "operator" is part of its name.
size_t OperatorLength(std::string_view rest) {
  for (const std::string_view word : {"()", " new[]", " new", " delete[]", " delete", " "}) {
    if (rest.starts_with(word)) return word.size();
  }
  return std::min(rest.find_first_not_of("<>=-"), rest.size());
}

std::string Strip(std::string_view rest) {
  constexpr std::string_view kOperator = "operator";
  std::string name;
  int depth = 0;
  while (!rest.empty()) {
    size_t length = 1;
    if (rest.starts_with(kOperator)) {
      length = kOperator.size() + OperatorLength(rest.substr(kOperator.size()));
      if (depth == 0) name += rest.substr(0, length);
    } else if (rest[0] == '<' || rest[0] == '(') {
      ++depth;
    } else if (rest[0] == '>' || rest[0] == ')') {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0 && rest[0] != ' ') {
      name += rest[0];
    } else if (depth == 0 && !rest.starts_with(" <")) {
      // That was the return type.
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
  std::string stripped = Strip(absl::StrReplaceAll(full, {{"(anonymous namespace)::", ""},
                                                          {" const", ""},
                                                          {" &&", ""},
                                                          {" &", ""},
                                                          {"[abi:cxx11]", ""}}));
  std::free(full);
  return stripped.empty() ? name : stripped;
}

}  // namespace truepeak
