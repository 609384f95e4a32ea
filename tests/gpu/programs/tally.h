#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace gpu {

inline constexpr int64_t kMiB = 1 << 20;

std::string AsJson(const std::map<std::string, int64_t>& figures);

// What a scenario says the series should read. Each step is printed as a line of JSON:
//   {"phase": NAME, "peaks": {SERIES: BYTES}, "ends": {SERIES: BYTES}}
class Tally {
 public:
  void Step(const char* phase, const std::function<void()>& work);

  // A negative size is a free.
  void Add(const std::string& series, int64_t size_bytes);

  // For device memory that is in no pool.
  void AddPlain(int64_t size_bytes);

  // For a counter that the driver keeps. The peak is never below the step's start.
  void Set(const std::string& series, int64_t peak_bytes, int64_t current_bytes);

 private:
  std::map<std::string, int64_t> current_bytes_;
  std::map<std::string, int64_t> peak_bytes_;
};

}  // namespace gpu
