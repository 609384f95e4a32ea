#pragma once

#include <string>
#include <vector>

namespace truepeak::doctor {

enum class Verdict {
  kOk,
  kNote,     // Worth knowing, though nothing needs to be done.
  kProblem,  // Something that a user would expect to see will be missing.
};

struct Finding {
  Verdict verdict;
  std::string topic;
  std::string text;
  std::string remedy;
};

using Findings = std::vector<Finding>;

inline Finding Ok(const std::string& topic, const std::string& text) {
  return {Verdict::kOk, topic, text, ""};
}

inline Finding Note(const std::string& topic, const std::string& text,
                    const std::string& remedy = "") {
  return {Verdict::kNote, topic, text, remedy};
}

inline Finding Problem(const std::string& topic, const std::string& text,
                       const std::string& remedy) {
  return {Verdict::kProblem, topic, text, remedy};
}

}  // namespace truepeak::doctor
