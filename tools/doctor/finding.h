#pragma once

#include <string>
#include <vector>

namespace truepeak::doctor {

enum class Severity {
  kOk,
  kNote,     // Worth knowing, though nothing needs to be done.
  kProblem,  // Something that a user would expect to see will be missing.
};

struct Finding {
  Severity severity;
  std::string topic;
  std::string text;
  std::string remedy;
};

using Findings = std::vector<Finding>;

inline Finding Ok(const std::string& topic, const std::string& text) {
  return {Severity::kOk, topic, text, ""};
}

inline Finding Note(const std::string& topic, const std::string& text,
                    const std::string& remedy = "") {
  return {Severity::kNote, topic, text, remedy};
}

inline Finding Problem(const std::string& topic, const std::string& text,
                       const std::string& remedy) {
  return {Severity::kProblem, topic, text, remedy};
}

}  // namespace truepeak::doctor
