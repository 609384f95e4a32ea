#include "analysis/job/python_arguments.h"

#include <string_view>
#include <utility>

namespace truepeak {

PythonArguments ParsePythonArguments(std::span<const std::string> words) {
  PythonArguments python;
  const auto take = [&words] {
    if (words.empty()) return std::string();
    return std::exchange(words, words.subspan(1)).front();
  };
  bool runs_a_file = true;
  while (runs_a_file && !words.empty() && words.front().starts_with('-')) {
    const std::string option = take();
    runs_a_file = option != "-";
    if (option == "-" || option == "--") break;
    if (option == "--check-hash-based-pycs") take();
    if (option.starts_with("--")) continue;
    const size_t valued = option.find_first_of("cmWX");
    for (const char letter : option.substr(0, valued)) {
      if (std::string_view("IESs").find(letter) != std::string_view::npos) python.flags += letter;
    }
    if (valued == std::string::npos) continue;
    const std::string value = valued + 1 < option.size() ? option.substr(valued + 1) : take();
    if (option[valued] == 'c') python.code = value;
    if (option[valued] == 'm') python.program = value;
    runs_a_file = option[valued] != 'c' && option[valued] != 'm';
  }
  if (runs_a_file && !words.empty()) {
    python.program = take();
    python.scripts.push_back(python.program);
  }
  for (const std::string& word : words) {
    if (word.ends_with(".py")) python.scripts.push_back(word);
  }
  return python;
}

}  // namespace truepeak
