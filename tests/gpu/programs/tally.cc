#include "tally.h"

#include <truepeak.h>

#include <algorithm>
#include <iostream>

namespace gpu {

std::string AsJson(const std::map<std::string, int64_t>& figures) {
  std::string text;
  for (const auto& [series, bytes] : figures) {
    text += (text.empty() ? "\"" : ", \"") + series + "\": " + std::to_string(bytes);
  }
  return "{" + text + "}";
}

void Tally::Step(const char* phase, const std::function<void()>& work) {
  peak_bytes_ = current_bytes_;
  truepeak_step_begin(phase);
  work();
  truepeak_step_end();
  std::cout << R"({"phase": ")" << phase << R"(", "peaks": )" << AsJson(peak_bytes_)
            << R"(, "ends": )" << AsJson(current_bytes_) << "}\n";
}

void Tally::Add(const std::string& series, int64_t size_bytes) {
  Set(series, 0, current_bytes_[series] + size_bytes);
}

void Tally::AddPlain(int64_t size_bytes) {
  Add("cuda0.driver", size_bytes);
  Add("cuda0.used", size_bytes);
}

void Tally::Set(const std::string& series, int64_t peak_bytes, int64_t current_bytes) {
  current_bytes_[series] = current_bytes;
  peak_bytes_[series] = std::max({peak_bytes_[series], peak_bytes, current_bytes});
}

}  // namespace gpu
